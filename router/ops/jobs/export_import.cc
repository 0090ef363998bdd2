// The operations on exports and imports. Each is a job in the catalog, which a worker carries out.
#include <absl/strings/numbers.h>

#include <algorithm>
#include <limits>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/status.h"
#include "cluster/job.h"
#include "item/messages.h"
#include "router/errors.h"
#include "router/ops/jobs/jobs.h"
#include "router/ops/operations.h"
#include "router/ops/tables/table_rules.h"
#include "router/ops/validate.h"

namespace roundel::router {
namespace {

constexpr size_t kMaxClientTokenBytes = 255;
constexpr int kMaxCsvColumns = 255;
constexpr size_t kMaxCsvHeaderBytes = 16 << 10;

v1::JobStatus StatusOfJob(const wire::Job& job) {
  if (!cluster::HasEnded(job)) return v1::JOB_STATUS_IN_PROGRESS;
  return job.state() == wire::Job::COMPLETED ? v1::JOB_STATUS_COMPLETED : v1::JOB_STATUS_FAILED;
}

// The fields that an export's description and an import's have in common.
void DescribeTableJob(const wire::Job& job, auto& out) {
  out.set_status(StatusOfJob(job));
  out.set_table_name(job.table());
  out.set_table_id(job.table_id());
  out.set_client_token(job.client_token());
  out.set_started_unix_millis(job.created_unix_millis());
  out.set_ended_unix_millis(job.ended_unix_millis());
  if (job.has_failure()) *out.mutable_failure() = FailureOf(job);
}

v1::ExportDescription DescriptionOfExport(const wire::Job& job) {
  v1::ExportDescription out;
  DescribeTableJob(job, out);
  out.set_export_id(job.name());
  out.set_s3_bucket(job.bucket());
  out.set_s3_prefix(job.prefix());
  out.set_time_unix_micros(job.time_unix_micros());
  out.set_item_count(job.progress().items());
  out.set_size_bytes(job.progress().bytes());
  if (job.state() == wire::Job::COMPLETED) {
    out.set_manifest_key(cluster::FolderOfExport(job) + "manifest-summary.json");
  }
  return out;
}

ImportDescription DescriptionOfImport(const wire::Job& job) {
  const wire::Job::Import& asked = job.import_table();
  ImportDescription out;
  CHECK(out.table.ParseFromString(asked.table()), "the catalog has made a table of it");
  DescribeTableJob(job, out.job);
  out.job.set_import_id(job.name());
  out.job.set_processed_bytes(job.progress().bytes());
  out.job.set_imported_items(job.progress().items());
  out.job.set_bad_items(job.progress().bad_items());
  v1::ImportSource& source = *out.job.mutable_source();
  source.set_s3_bucket(job.bucket());
  source.set_s3_prefix(job.prefix());
  source.set_format(static_cast<v1::ImportFormat>(asked.format()));
  source.set_compression(static_cast<v1::ImportCompression>(asked.compression()));
  source.set_csv_delimiter(asked.csv_delimiter());
  *source.mutable_csv_header() = asked.csv_header();
  return out;
}

absl::Status ValidateClientToken(std::string_view token) {
  if (token.size() <= kMaxClientTokenBytes) return absl::OkStatus();
  return Invalid("A client token has at most {} bytes", kMaxClientTokenBytes);
}

absl::Status ValidateImportSource(const v1::ImportSource& source) {
  if (!v1::ImportFormat_IsValid(source.format()) ||
      !v1::ImportCompression_IsValid(source.compression())) {
    return Invalid("The import's format or compression is not supported");
  }
  const std::string& delimiter = source.csv_delimiter();
  if (source.format() != v1::IMPORT_FORMAT_CSV) {
    if (delimiter.empty() && source.csv_header().empty()) return absl::OkStatus();
    return Invalid("A delimiter and a header are only for the format CSV");
  }
  if (delimiter.size() > 1 || delimiter.find_first_not_of(",;:|\t ") != std::string::npos) {
    return Invalid("The delimiter is a comma, a semicolon, a colon, a bar, a tab or a space");
  }
  size_t bytes = 0;
  for (const std::string& name : source.csv_header()) bytes += name.size();
  if (source.csv_header_size() > kMaxCsvColumns || bytes > kMaxCsvHeaderBytes) {
    return Invalid("The header has at most {} names, of {} bytes in all", kMaxCsvColumns,
                   kMaxCsvHeaderBytes);
  }
  for (const std::string& name : source.csv_header()) {
    if (!name.empty() && std::ranges::count(source.csv_header(), name) == 1) continue;
    return Invalid("The header's name '{}' is empty or repeated", item::Excerpt(name));
  }
  return absl::OkStatus();
}

absl::Status ValidateImportedTable(const wire::Table& table) {
  RETURN_IF_ERROR(ValidateDefinition(table));
  if (table.deletion_protection() || !table.streams().empty() || table.has_recovery() ||
      table.has_restore() || std::ranges::any_of(table.indexes(), cluster::IsLocal)) {
    return Invalid(
        "An imported table cannot begin with a local index, a stream, deletion protection, "
        "point-in-time recovery or a loader");
  }
  return absl::OkStatus();
}

Answer<wire::Job> FindTableJob(Context context, wire::Job::KindCase kind, std::string id) {
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  for (const wire::Job& job : catalog->cluster().jobs()) {
    if (job.kind_case() == kind && job.name() == id) co_return job;
  }
  const bool is_export = kind == wire::Job::kExportTable;
  co_return BackupError(
      is_export ? BackupFault::kNoExport : BackupFault::kNoImport,
      fmt::format("{} not found: {}", is_export ? "Export" : "Import", item::Excerpt(id)));
}

struct JobPage {
  std::vector<wire::Job> jobs;
  std::string next_token;
};

// A token is the id of the last job that was listed.
template <typename Request>
Answer<JobPage> ListTableJobs(Context context, wire::Job::KindCase kind, Request request) {
  const int64_t limit = request.has_limit() ? request.limit() : kMaxJobsListed;
  Constraints constraints;
  constraints.CheckRange("limit", limit, 1, kMaxJobsListed);
  if (!request.table_name().empty()) constraints.CheckTableName("tableName", request.table_name());
  CO_RETURN_IF_ERROR(constraints.status());
  uint64_t before = std::numeric_limits<uint64_t>::max();
  if (!request.next_token().empty() && !absl::SimpleHexAtoi(request.next_token(), &before)) {
    co_return Invalid("The NextToken is not one that a list gave");
  }
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  JobPage page;
  const auto& jobs = catalog->cluster().jobs();
  for (int i = jobs.size() - 1; i >= 0; --i) {
    const wire::Job& job = jobs[i];
    if (job.kind_case() != kind || job.id() >= before) continue;
    if (!request.table_name().empty() && job.table() != request.table_name()) continue;
    if (!PermissionFor<Request>(context).Lists(job.table())) continue;
    if (std::ssize(page.jobs) == limit) {
      // AWS's SDKs take no token of ListImports that is shorter.
      page.next_token = fmt::format("{:0112x}", page.jobs.back().id());
      break;
    }
    page.jobs.push_back(job);
  }
  co_return std::move(page);
}

absl::Status StatusOfExportStart(const wire::Reply& reply) {
  switch (reply.outcome()) {
    case wire::NO_SUCH_TABLE:
      return BackupError(BackupFault::kNoTable, reply.message());
    case wire::NO_RECOVERY:
      return BackupError(BackupFault::kNoRecovery, reply.message());
    case wire::OUTSIDE_WINDOW:
      return BackupError(BackupFault::kExportTime, reply.message());
    case wire::REQUEST_ID_REUSED:
      return BackupError(BackupFault::kExportConflict,
                         "The token was already used for another export");
    default:
      return StatusOf(reply, reply.table());
  }
}

}  // namespace

Answer<v1::ExportTableToPointInTimeResponse> Run(Context context,
                                                 v1::ExportTableToPointInTimeRequest request) {
  CO_RETURN_IF_ERROR(ValidateTableName(request.table_name()));
  CO_RETURN_IF_ERROR(ValidateClientToken(request.client_token()));
  wire::Job job;
  job.set_table(request.table_name());
  job.set_bucket(request.s3_bucket());
  job.set_prefix(request.s3_prefix());
  job.set_client_token(request.client_token());
  job.mutable_export_table()->set_time_unix_micros(request.time_unix_micros());
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await StartJob(context, std::move(job), request.request_id()));
  CO_RETURN_IF_ERROR(StatusOfExportStart(reply));
  v1::ExportTableToPointInTimeResponse response;
  *response.mutable_description() = DescriptionOfExport(reply.job());
  co_return response;
}

Answer<v1::DescribeExportResponse> Run(Context context, v1::DescribeExportRequest request) {
  CO_ASSIGN_OR_RETURN(const wire::Job job,
                      co_await FindTableJob(context, wire::Job::kExportTable, request.export_id()));
  v1::DescribeExportResponse response;
  *response.mutable_description() = DescriptionOfExport(job);
  co_return response;
}

Answer<v1::ListExportsResponse> Run(Context context, v1::ListExportsRequest request) {
  CO_ASSIGN_OR_RETURN(const JobPage page,
                      co_await ListTableJobs(context, wire::Job::kExportTable, std::move(request)));
  v1::ListExportsResponse response;
  for (const wire::Job& job : page.jobs) *response.add_exports() = DescriptionOfExport(job);
  response.set_next_token(page.next_token);
  co_return response;
}

Answer<ImportDescription> Run(Context context, ImportTableRequest request) {
  CO_RETURN_IF_ERROR(ValidateImportedTable(request.table));
  CO_RETURN_IF_ERROR(ValidateImportSource(request.source));
  CO_RETURN_IF_ERROR(ValidateClientToken(request.client_token));
  wire::Job job;
  job.set_table(request.table.name());
  job.set_bucket(request.source.s3_bucket());
  job.set_prefix(request.source.s3_prefix());
  job.set_client_token(request.client_token);
  wire::Job::Import& asked = *job.mutable_import_table();
  asked.set_format(request.source.format());
  asked.set_compression(request.source.compression());
  asked.set_csv_delimiter(request.source.csv_delimiter());
  *asked.mutable_csv_header() = request.source.csv_header();
  asked.set_table(request.table.SerializeAsString());
  CO_ASSIGN_OR_RETURN(const wire::Reply reply,
                      co_await StartJob(context, std::move(job), request.request_id));
  if (reply.outcome() == wire::TABLE_EXISTS) co_return TableExists(request.table.name());
  if (reply.outcome() == wire::REQUEST_ID_REUSED) {
    co_return BackupError(BackupFault::kImportConflict,
                          "The token was already used for another import");
  }
  CO_RETURN_IF_ERROR(StatusOf(reply, reply.table()));
  co_return DescriptionOfImport(reply.job());
}

Answer<ImportDescription> Run(Context context, DescribeImportRequest request) {
  CO_ASSIGN_OR_RETURN(const wire::Job job,
                      co_await FindTableJob(context, wire::Job::kImportTable, request.import_id()));
  co_return DescriptionOfImport(job);
}

Answer<v1::ListImportsResponse> Run(Context context, v1::ListImportsRequest request) {
  CO_ASSIGN_OR_RETURN(const JobPage page,
                      co_await ListTableJobs(context, wire::Job::kImportTable, std::move(request)));
  v1::ListImportsResponse response;
  for (const wire::Job& job : page.jobs) *response.add_imports() = DescriptionOfImport(job).job;
  response.set_next_token(page.next_token);
  co_return response;
}

}  // namespace roundel::router
