// The operations on exports and imports.
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "base/status.h"
#include "router/dynamodb/change_table.h"
#include "router/dynamodb/errors.h"
#include "router/dynamodb/operations.h"
#include "router/dynamodb/table_json.h"

namespace roundel::router::dynamodb {
namespace {

constexpr size_t kShortestJobArn = 37;
constexpr size_t kLongestJobArn = 1024;
constexpr size_t kLongestS3Prefix = 1024;
// Well within what microseconds can hold.
constexpr double kLatestExportSeconds = 9e9;

// The id in an export's or an import's ARN.
std::string ReadJobArn(const Field& field, std::string_view kind) {
  const std::optional<std::string_view> arn =
      field.Required().Length(kShortestJobArn, kLongestJobArn).String();
  if (!arn) return "";
  const std::string_view id = TableNameIn(*arn);
  if (id.empty() || id == *arn) field.Refuse(Invalid("Invalid {} ARN", kind));
  return std::string(id);
}

// The index of the field's value among the names. Those from `supported` on are refused.
template <size_t kSize>
size_t ReadSupported(const Field& field, const std::array<std::string_view, kSize>& names,
                     size_t supported) {
  const size_t index = field.OneOf(names).value_or(0);
  if (index < supported) return index;
  field.Refuse(NotSupported(fmt::format("{} as the {}", names.at(index), field.path())));
  return 0;
}

void WriteTextIfAny(Writer& out, std::string_view key, const std::string& text) {
  if (!text.empty()) out.Key(key).String(text);
}

std::string_view NameOfJobStatus(v1::JobStatus status) {
  if (status == v1::JOB_STATUS_IN_PROGRESS) return "IN_PROGRESS";
  return status == v1::JOB_STATUS_COMPLETED ? "COMPLETED" : "FAILED";
}

void WriteJobTimes(Writer& out, const auto& job) {
  out.Key("TableArn").String(TableArnOf(job.table_name()));
  out.Key("StartTime").Time(job.started_unix_millis());
  if (job.ended_unix_millis() != 0) out.Key("EndTime").Time(job.ended_unix_millis());
}

void WriteJobDetails(Writer& out, const auto& job, const Call& call) {
  const ClusterId cluster{call.router->proxy().catalog()->cluster().id()};
  out.Key("TableId").String(UuidOfTable(cluster, job.table_id()));
  WriteTextIfAny(out, "ClientToken", job.client_token());
  WriteTextIfAny(out, "FailureCode", job.failure().code());
  WriteTextIfAny(out, "FailureMessage", job.failure().message());
}

void WriteExportSummary(Writer& out, const v1::ExportDescription& job) {
  out.Key("ExportArn").String(TableArnOf(job.export_id()));
  out.Key("ExportStatus").String(NameOfJobStatus(job.status()));
  out.Key("ExportType").String("FULL_EXPORT");
}

auto ExportEncoder(const Call& call) {
  return [call](Writer& out, const auto& response) {
    const v1::ExportDescription& job = response.description();
    WriteExportSummary(out.Key("ExportDescription").BeginObject(), job);
    WriteJobTimes(out, job);
    WriteJobDetails(out, job, call);
    out.Key("ExportTime").Time(job.time_unix_micros() / 1000);
    out.Key("ExportFormat").String("DYNAMODB_JSON").Key("S3Bucket").String(job.s3_bucket());
    WriteTextIfAny(out, "S3Prefix", job.s3_prefix());
    if (job.status() == v1::JOB_STATUS_COMPLETED) {
      out.Key("ExportManifest").String(job.manifest_key());
      out.Key("ItemCount").Count(job.item_count()).Key("BilledSizeBytes").Count(job.size_bytes());
    }
    out.EndObject();
  };
}

void WriteImportSummary(Writer& out, const v1::ImportDescription& job) {
  out.Key("ImportArn").String(TableArnOf(job.import_id()));
  out.Key("ImportStatus").String(NameOfJobStatus(job.status()));
  WriteJobTimes(out, job);
  out.Key("S3BucketSource").BeginObject().Key("S3Bucket").String(job.source().s3_bucket());
  WriteTextIfAny(out, "S3KeyPrefix", job.source().s3_prefix());
  out.EndObject().Key("InputFormat");
  out.String(job.source().format() == v1::IMPORT_FORMAT_CSV ? "CSV" : "DYNAMODB_JSON");
}

void WriteCsvOptions(Writer& out, const v1::ImportSource& source) {
  if (source.csv_delimiter().empty() && source.csv_header().empty()) return;
  out.Key("InputFormatOptions").BeginObject().Key("Csv").BeginObject();
  WriteTextIfAny(out, "Delimiter", source.csv_delimiter());
  if (!source.csv_header().empty()) {
    out.Key("HeaderList").BeginArray();
    for (const std::string& name : source.csv_header()) out.String(name);
    out.EndArray();
  }
  out.EndObject().EndObject();
}

void WriteAskedRates(Writer& out, const wire::Throughput& rates) {
  WriteCeilings(out, rates);
  if (!rates.provisioned()) return;
  out.Key("ProvisionedThroughput").BeginObject();
  out.Key("ReadCapacityUnits").Count(rates.read_units());
  out.Key("WriteCapacityUnits").Count(rates.write_units()).EndObject();
}

void WriteCreationParameters(Writer& out, const wire::Table& table) {
  out.Key("TableCreationParameters").BeginObject().Key("TableName").String(table.name());
  WriteAttributeDefinitions(out, table);
  WriteTableKey(out, table);
  if (table.encryption().required()) {
    out.Key("SSESpecification").BeginObject().Key("Enabled").Boolean(true);
    WriteTextIfAny(out, "KMSMasterKeyId", table.encryption().kms_key());
    out.Key("SSEType").String("KMS").EndObject();
  }
  out.Key("BillingMode")
      .String(table.throughput().provisioned() ? "PROVISIONED" : "PAY_PER_REQUEST");
  WriteAskedRates(out, table.throughput());
  WriteIndexes(out, table,
               [&out](const wire::Index& index) { WriteAskedRates(out, index.throughput()); });
  out.EndObject();
}

auto ImportEncoder(const Call& call) {
  return [call](Writer& out, const ImportDescription& response) {
    const v1::ImportDescription& job = response.job;
    WriteImportSummary(out.Key("ImportTableDescription").BeginObject(), job);
    WriteJobDetails(out, job, call);
    WriteCsvOptions(out, job.source());
    out.Key("InputCompressionType")
        .String(job.source().compression() == v1::IMPORT_COMPRESSION_GZIP ? "GZIP" : "NONE");
    WriteCreationParameters(out, response.table);
    out.Key("ProcessedSizeBytes").Count(job.processed_bytes());
    out.Key("ProcessedItemCount").Count(job.imported_items() + job.bad_items());
    out.Key("ImportedItemCount").Count(job.imported_items());
    out.Key("ErrorCount").Count(job.bad_items()).EndObject();
  };
}

template <typename Request>
Request ReadJobList(const Field& input, std::string_view limit_name) {
  Request request;
  request.set_table_name(input["TableArn"].TableName());
  request.set_next_token(input["NextToken"].OwnedString().value_or(""));
  if (const auto limit = input[limit_name].Range(1, kMaxJobsListed).Integer()) {
    request.set_limit(static_cast<uint32_t>(*limit));
  }
  return request;
}

v1::ImportSource ReadImportSource(const Field& input) {
  // Those that are supported come first, in the order of their numbers.
  static constexpr auto kFormats = std::to_array<std::string_view>({"DYNAMODB_JSON", "CSV", "ION"});
  static constexpr auto kCompressions = std::to_array<std::string_view>({"NONE", "GZIP", "ZSTD"});
  v1::ImportSource source;
  const Field bucket = input["S3BucketSource"].Required();
  source.set_s3_bucket(bucket["S3Bucket"].Required().OwnedString().value_or(""));
  source.set_s3_prefix(
      bucket["S3KeyPrefix"].Length(0, kLongestS3Prefix).OwnedString().value_or(""));
  bucket["S3BucketOwner"].Unsupported();
  source.set_format(
      static_cast<v1::ImportFormat>(ReadSupported(input["InputFormat"].Required(), kFormats, 2)));
  source.set_compression(static_cast<v1::ImportCompression>(
      ReadSupported(input["InputCompressionType"], kCompressions, 2)));
  const Field csv = input["InputFormatOptions"]["Csv"];
  source.set_csv_delimiter(csv["Delimiter"].Length(1, 1).OwnedString().value_or(""));
  for (const Field& name : csv["HeaderList"].Length(1).List()) {
    source.add_csv_header(name.OwnedString().value_or(""));
  }
  return source;
}

}  // namespace

Work ExportTableToPointInTime(const Field& input, Call call) {
  static constexpr auto kFormats = std::to_array<std::string_view>({"DYNAMODB_JSON", "ION"});
  static constexpr auto kTypes =
      std::to_array<std::string_view>({"FULL_EXPORT", "INCREMENTAL_EXPORT"});
  v1::ExportTableToPointInTimeRequest request;
  request.set_table_name(input["TableArn"].Required().TableName());
  request.set_s3_bucket(input["S3Bucket"].Required().OwnedString().value_or(""));
  request.set_s3_prefix(input["S3Prefix"].Length(0, kLongestS3Prefix).OwnedString().value_or(""));
  request.set_client_token(input["ClientToken"].OwnedString().value_or(""));
  request.set_request_id(std::string(call.request_id));
  if (const std::optional<double> seconds = input["ExportTime"].Double()) {
    // Never zero, which would mean now.
    request.set_time_unix_micros(
        std::llround(std::clamp(*seconds, 1.0, kLatestExportSeconds) * 1e6));
  }
  ReadSupported(input["ExportFormat"], kFormats, 1);
  ReadSupported(input["ExportType"], kTypes, 1);
  for (const char* name : {"IncrementalExportSpecification", "FilterSpecification", "S3BucketOwner",
                           "S3SseAlgorithm", "S3SseKmsKeyId"}) {
    input[name].Unsupported();
  }
  return Execute(call, std::move(request), ExportEncoder(call));
}

Work DescribeExport(const Field& input, Call call) {
  v1::DescribeExportRequest request;
  request.set_export_id(ReadJobArn(input["ExportArn"], "Export"));
  return Execute(call, std::move(request), ExportEncoder(call));
}

Work ListExports(const Field& input, Call call) {
  const auto encode = [](Writer& out, const v1::ListExportsResponse& response) {
    out.Key("ExportSummaries").BeginArray();
    for (const v1::ExportDescription& job : response.exports()) {
      WriteExportSummary(out.BeginObject(), job);
      out.EndObject();
    }
    WriteTextIfAny(out.EndArray(), "NextToken", response.next_token());
  };
  return Execute(call, ReadJobList<v1::ListExportsRequest>(input, "MaxResults"), encode);
}

Work ImportTable(const Field& input, Call call) {
  ImportTableRequest request{.source = ReadImportSource(input),
                             .client_token = input["ClientToken"].OwnedString().value_or(""),
                             .request_id = std::string(call.request_id)};
  if (const Field table = input["TableCreationParameters"].Required()) {
    request.table = ReadNewTable(table);
  }
  return Execute(call, std::move(request), ImportEncoder(call));
}

Work DescribeImport(const Field& input, Call call) {
  DescribeImportRequest request;
  request.set_import_id(ReadJobArn(input["ImportArn"], "Import"));
  return Execute(call, std::move(request), ImportEncoder(call));
}

Work ListImports(const Field& input, Call call) {
  const auto encode = [](Writer& out, const v1::ListImportsResponse& response) {
    out.Key("ImportSummaryList").BeginArray();
    for (const v1::ImportDescription& job : response.imports()) {
      WriteImportSummary(out.BeginObject(), job);
      out.EndObject();
    }
    WriteTextIfAny(out.EndArray(), "NextToken", response.next_token());
  };
  return Execute(call, ReadJobList<v1::ListImportsRequest>(input, "PageSize"), encode);
}

}  // namespace roundel::router::dynamodb
