// ExportTableToPointInTime, in AWS's layout. docs/s3-export.md has the files.
//
// A worker that has lost its lease cannot spoil its successor's export. Its data files have its
// lease in their names, and count only once the catalog has taken them into the job's progress.
// The manifests follow from the final progress alone, so whoever writes them writes the same bytes.
#include <absl/strings/escaping.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <memory>
#include <set>
#include <string>
#include <utility>

#include "base/check.h"
#include "base/log.h"
#include "base/status.h"
#include "base/time_text.h"
#include "jobs/attempt.h"
#include "router/dynamodb/table_json.h"
#include "router/grpc/translate.h"
#include "transfer/gzip.h"
#include "transfer/plain_json.h"

namespace roundel::jobs {
namespace {

using transfer::Explain;
using transfer::JsonString;

constexpr uint64_t kSegmentBytes = 64 << 20;
constexpr uint64_t kFewestSegments = 4;
// The catalog holds a record of each.
constexpr uint64_t kMostSegments = 64;
constexpr size_t kLongestEtag = 80;

class Md5 {
 public:
  Md5() { CHECK(EVP_DigestInit_ex(context_.get(), EVP_md5(), nullptr) == 1, "OpenSSL lacks MD5"); }

  Md5& Add(std::string_view bytes) {
    EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
    return *this;
  }
  std::string Finish() {
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
    unsigned size = 0;
    EVP_DigestFinal_ex(context_.get(), digest.data(), &size);
    return {digest.begin(), digest.begin() + size};
  }

 private:
  std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

std::string IsoTime(int64_t unix_millis) {
  return TimeToText(absl::FromUnixMillis(unix_millis), Precision::kMillis);
}

std::string DataFileName(int segment, uint64_t lease) {
  return fmt::format("data/{:04}-{:x}.json.gz", segment, lease);
}

absl::StatusOr<std::string> LinesOf(v1::ReadTableAtResponse& page) {
  std::string text;
  for (v1::Item& message : *page.mutable_items()) {
    ASSIGN_OR_RETURN(const item::Item item, router::rpc::Take(message));
    router::dynamodb::Writer line;
    line.Key("Item").Item(item);
    text.append(std::move(line).Finish()) += '\n';
  }
  return text;
}

class Exporter {
 public:
  Exporter(const Attempt& attempt, transfer::Storage& folder)
      : attempt_(attempt),
        job_(attempt.job()),
        folder_(folder),
        client_(attempt.remote.Connect()),
        progress_(job_.progress()) {}

  absl::Status Run() {
    const bool resumed = progress_.segments() != 0;
    if (!resumed) RETURN_IF_ERROR(Begin());
    RETURN_IF_ERROR(Put("_started", ""));
    while (std::cmp_less(progress_.files_size(), progress_.segments())) {
      RETURN_IF_ERROR(WriteSegment(progress_.files_size()));
      attempt_.lease.Save(progress_);
    }
    if (progress_.read_unix_millis() == 0) {
      progress_.set_read_unix_millis(
          std::max(UnixMillis(std::chrono::system_clock::now()), job_.created_unix_millis()));
    }
    RETURN_IF_ERROR(attempt_.lease.Commit(progress_));
    // The manifests do not list them, so a key that may only write can still finish an export.
    if (const absl::Status tidied = resumed ? RemoveStrays() : absl::OkStatus(); !tidied.ok()) {
      LogWarning("job {} may leave stray files: {}", job_.name(), MessageOf(tidied));
    }
    RETURN_IF_ERROR(PutManifest("manifest-files", FilesManifest()));
    ASSIGN_OR_RETURN(const v1::DescribeClusterResponse cluster, Explain(client_.DescribeCluster()));
    return PutManifest("manifest-summary", SummaryManifest({cluster.cluster_id()}));
  }

 private:
  absl::Status Begin() {
    v1::DescribeTableRequest request;
    request.set_table_name(job_.table());
    ASSIGN_OR_RETURN(const v1::DescribeTableResponse found,
                     Explain(client_.DescribeTable(request)));
    progress_.set_segments(static_cast<uint32_t>(
        std::clamp(found.table().size_bytes() / kSegmentBytes, kFewestSegments, kMostSegments)));
    // So that a successor knows to look for this attempt's files.
    return attempt_.lease.Commit(progress_);
  }

  absl::Status WriteSegment(int segment) {
    v1::ReadTableAtRequest request;
    request.set_table_name(job_.table());
    request.set_table_id(job_.table_id());
    request.set_time_unix_micros(job_.time_unix_micros());
    request.set_segment(segment);
    request.set_total_segments(progress_.segments());
    ASSIGN_OR_RETURN(const auto object, folder_.Create(DataFileName(segment, job_.lease())));
    Md5 md5;
    uint64_t items = 0;
    uint64_t bytes = 0;
    do {
      ASSIGN_OR_RETURN(v1::ReadTableAtResponse page, Explain(client_.ReadTableAt(request)));
      ASSIGN_OR_RETURN(std::string text, LinesOf(page));
      items += page.items_size();
      bytes += text.size();
      const std::string packed = transfer::Gzipped(std::move(text));
      md5.Add(packed);
      RETURN_IF_ERROR(object->Write(packed));
      request.set_position(page.next_position());
    } while (!request.position().empty());
    RETURN_IF_ERROR(attempt_.KeepGoing());
    RETURN_IF_ERROR(object->Commit());

    wire::Job::Progress::File& file = *progress_.add_files();
    file.set_lease(job_.lease());
    file.set_items(items);
    file.set_md5(md5.Finish());
    file.set_etag(absl::CEscape(object->etag()).substr(0, kLongestEtag));
    progress_.set_items(progress_.items() + items);
    progress_.set_bytes(progress_.bytes() + bytes);
    return absl::OkStatus();
  }

  // Only once the list of files is final, when no worker has anything more to add.
  absl::Status RemoveStrays() {
    std::set<std::string> listed;
    for (int i = 0; i < progress_.files_size(); ++i) {
      listed.insert(DataFileName(i, progress_.files(i).lease()));
    }
    RETURN_IF_ERROR(folder_.RemoveDrafts("data/"));
    ASSIGN_OR_RETURN(const auto found,
                     folder_.List("data/", transfer::Storage::Depth::kAllObjects));
    for (const transfer::ObjectEntry& entry : found) {
      if (!listed.contains(entry.name)) RETURN_IF_ERROR(folder_.Remove(entry.name));
    }
    return absl::OkStatus();
  }

  std::string FilesManifest() const {
    std::string text;
    for (int i = 0; i < progress_.files_size(); ++i) {
      const wire::Job::Progress::File& file = progress_.files(i);
      text +=
          fmt::format(R"({{"itemCount":{},"md5Checksum":"{}","etag":{},"dataFileS3Key":{}}})",
                      file.items(), absl::Base64Escape(file.md5()), JsonString(file.etag()),
                      JsonString(cluster::FolderOfExport(job_) + DataFileName(i, file.lease())));
      text += '\n';
    }
    return text;
  }

  std::string SummaryManifest(ClusterId id) const {
    using router::dynamodb::TableArnOf;
    return fmt::format(
        R"({{"version":"2020-06-30","exportArn":"{}","startTime":"{}","endTime":"{}",)"
        R"("tableArn":"{}","tableId":"{}","exportTime":"{}","s3Bucket":"{}","s3Prefix":{},)"
        R"("s3SseAlgorithm":null,"s3SseKmsKeyId":null,"manifestFilesS3Key":{},)"
        R"("billedSizeBytes":{},"itemCount":{},"outputFormat":"DYNAMODB_JSON",)"
        R"("exportType":"FULL_EXPORT"}})",
        TableArnOf(job_.name()), IsoTime(job_.created_unix_millis()),
        IsoTime(progress_.read_unix_millis()), TableArnOf(job_.table()),
        router::dynamodb::UuidOfTable(id, job_.table_id()), IsoTime(job_.time_unix_micros() / 1000),
        job_.bucket(), job_.prefix().empty() ? "null" : JsonString(job_.prefix()),
        JsonString(cluster::FolderOfExport(job_) + "manifest-files.json"), progress_.bytes(),
        progress_.items());
  }

  // The checksum goes first, since readers take the manifest for the sign that all is there.
  absl::Status PutManifest(const std::string& stem, const std::string& text) {
    RETURN_IF_ERROR(Put(stem + ".md5", absl::Base64Escape(Md5().Add(text).Finish())));
    return Put(stem + ".json", text);
  }

  absl::Status Put(const std::string& name, std::string_view content) {
    RETURN_IF_ERROR(attempt_.KeepGoing());
    return folder_.WriteAll(name, content);
  }

  const Attempt& attempt_;
  const wire::Job& job_;
  transfer::Storage& folder_;
  client::Client client_;
  wire::Job::Progress progress_;
};

}  // namespace

absl::StatusOr<Flaw> ExportTable(const Attempt& attempt) {
  ASSIGN_OR_RETURN(const auto folder, attempt.OpenBucket(cluster::FolderOfExport(attempt.job())));
  RETURN_IF_ERROR(Exporter(attempt, *folder).Run());
  return Flaw();
}

}  // namespace roundel::jobs
