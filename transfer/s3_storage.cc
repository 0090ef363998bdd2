#include "transfer/s3_storage.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <optional>
#include <random>
#include <utility>
#include <vector>

#include "base/status.h"
#include "transfer/s3_client.h"

namespace roundel::transfer {
namespace {

// Ranges start small, since an import first looks only at the start of each object.
constexpr size_t kFirstRangeBytes = 256 << 10;
constexpr size_t kLargestRangeBytes = 8 << 20;
// S3 takes up to 10,000 parts. Ours grow by this much with each 1,000, which comes to 429 GiB.
constexpr size_t kPartBytes = 8 << 20;
constexpr size_t kMostParts = 10'000;
constexpr size_t kLongestKeyBytes = 1024;
// Tells an upload's own object from another of that name.
constexpr const char* kUploadMarkHeader = "x-amz-meta-roundel-upload";

// Reads by ranges, so a broken connection costs at most one of them again.
class S3ObjectReader : public ObjectReader {
 public:
  S3ObjectReader(S3Client& client, std::string key, std::string location)
      : client_(client), key_(std::move(key)), location_(std::move(location)) {}

  absl::StatusOr<size_t> Read(std::span<char> into) override {
    size_t filled = 0;
    while (filled < into.size() && position_ < size_) {
      if (position_ < range_start_ || position_ >= range_start_ + range_.size()) {
        RETURN_IF_ERROR(Fetch());
      }
      const size_t count =
          range_.copy(&into[filled], into.size() - filled, position_ - range_start_);
      filled += count;
      position_ += count;
    }
    return filled;
  }

  absl::Status Rewind() override {
    position_ = 0;
    return absl::OkStatus();
  }

  uint64_t size() const override { return size_; }

  // Replaces the range with one that starts at the position.
  absl::Status Fetch() { return WithContext(FetchRange(), "cannot read " + location_); }

 private:
  absl::Status FetchRange() {
    const size_t wanted = std::clamp<uint64_t>(4 * position_, kFirstRangeBytes, kLargestRangeBytes);
    S3Request request{.key = key_, .max_response_bytes = wanted};
    request.headers["range"] = fmt::format("bytes={}-{}", position_, position_ + wanted - 1);
    const bool first = tag_.empty();
    if (!first) request.headers["if-match"] = tag_;
    range_ = {};
    range_start_ = position_;
    absl::StatusOr<HttpResponse> response = client_.Call(request);
    if (first && absl::IsOutOfRange(response.status())) return absl::OkStatus();  // It is empty.
    if (response.ok() && first) tag_ = response->headers.Find("etag").value_or("");
    if (absl::IsAborted(response.status()) ||
        (response.ok() && response->headers.Find("etag") != tag_)) {
      return absl::AbortedError("it was replaced while it was being read");
    }
    RETURN_IF_ERROR(response.status());

    range_ = std::move(response->body);
    if (response->status == 200 && position_ == 0) {
      size_ = range_.size();
      return absl::OkStatus();
    }
    const std::string_view stated = response->headers.Find("content-range").value_or("");
    const std::string start = fmt::format("bytes {}-{}/", position_, position_ + range_.size() - 1);
    if (range_.empty() || !stated.starts_with(start) ||
        !absl::SimpleAtoi(std::string(stated.substr(start.size())), &size_)) {
      return absl::DataLossError("the server sent other bytes than were asked for");
    }
    return absl::OkStatus();
  }

  S3Client& client_;
  const std::string key_;
  const std::string location_;
  // These two are known from the first range on.
  std::string tag_;
  uint64_t size_ = 0;
  uint64_t position_ = 0;
  uint64_t range_start_ = 0;
  std::string range_;
};

absl::Status AbortUpload(S3Client& client, const std::string& key, const std::string& upload) {
  const absl::Status status =
      client.Call({.method = "DELETE", .key = key, .query = {{"uploadId", upload}}}).status();
  return absl::IsNotFound(status) ? absl::OkStatus() : status;
}

// Sends a small object in one request, and a larger one in parts.
class S3ObjectWriter : public ObjectWriter {
 public:
  S3ObjectWriter(S3Client& client, std::string key, std::string location)
      : client_(client), key_(std::move(key)), location_(std::move(location)) {}
  // What this fails to take away is left for RemoveDrafts.
  ~S3ObjectWriter() override {
    if (!upload_.empty()) AbortUpload(client_, key_, upload_).IgnoreError();
  }

  absl::Status Write(std::string_view bytes) override {
    while (!bytes.empty()) {
      if (part_.size() == part_bytes()) RETURN_IF_ERROR(Explained(SendPart()));
      const std::string_view piece = bytes.substr(0, part_bytes() - part_.size());
      // Doubling would take up to twice the part's size.
      if (part_.size() + piece.size() > part_bytes() / 4) part_.reserve(part_bytes());
      part_ += piece;
      bytes.remove_prefix(piece.size());
    }
    return absl::OkStatus();
  }

  absl::Status Commit() override {
    if (upload_.empty()) {
      const auto response = client_.Call({.method = "PUT", .key = key_, .body = part_});
      if (response.ok()) tag_ = response->headers.Find("etag").value_or("");
      return Explained(response.status());
    }
    RETURN_IF_ERROR(Explained(SendPart()));
    return Explained(Complete());
  }

  std::string etag() const override {
    std::string bare = tag_;
    std::erase(bare, '"');
    return bare;
  }

 private:
  size_t part_bytes() const { return kPartBytes * (1 + parts_ / 1000); }
  absl::Status Explained(const absl::Status& status) const {
    return WithContext(status, "cannot write " + location_);
  }

  absl::Status Begin() {
    std::random_device random;
    mark_ = fmt::format("{:08x}{:08x}", random(), random());
    const S3Request request{.method = "POST",
                            .key = key_,
                            .query = {{"uploads", ""}},
                            .headers = {{kUploadMarkHeader, mark_}}};
    ASSIGN_OR_RETURN(const XmlElement begun,
                     client_.CallForXml(request, "InitiateMultipartUploadResult"));
    upload_ = begun.TextOf("UploadId");
    if (upload_.empty()) return absl::DataLossError("the server gave the upload no id");
    return absl::OkStatus();
  }

  absl::Status SendPart() {
    if (upload_.empty()) RETURN_IF_ERROR(Begin());
    if (parts_ == kMostParts) return Invalid("an object can have at most 429 GiB");
    const std::string number = std::to_string(++parts_);
    const S3Request request{.method = "PUT",
                            .key = key_,
                            .query = {{"partNumber", number}, {"uploadId", upload_}},
                            .body = part_};
    ASSIGN_OR_RETURN(const HttpResponse response, client_.Call(request));
    part_list_ += fmt::format("<Part><PartNumber>{}</PartNumber><ETag>{}</ETag></Part>", number,
                              XmlEscaped(response.headers.Find("etag").value_or("")));
    part_.clear();
    return absl::OkStatus();
  }

  absl::Status Complete() {
    const std::string list =
        fmt::format(R"(<CompleteMultipartUpload xmlns="http://s3.amazonaws.com/doc/2006-03-01/">{})"
                    "</CompleteMultipartUpload>",
                    part_list_);
    const S3Request request{
        .method = "POST", .key = key_, .query = {{"uploadId", upload_}}, .body = list};
    const auto result = client_.CallForXml(request, "CompleteMultipartUploadResult");
    if (result.ok()) tag_ = result->TextOf("ETag");
    absl::Status status = result.status();
    // An earlier attempt, whose answer was lost, may have ended the upload.
    if (!status.ok() && !(absl::IsNotFound(status) && HasArrived())) return status;
    upload_.clear();
    return absl::OkStatus();
  }

  bool HasArrived() {
    const absl::StatusOr<HttpResponse> found = client_.Call({.method = "HEAD", .key = key_});
    if (found.ok()) tag_ = found->headers.Find("etag").value_or("");
    return found.ok() && found->headers.Find(kUploadMarkHeader) == mark_;
  }

  S3Client& client_;
  const std::string key_;
  const std::string location_;
  // Empty unless an upload in parts is open.
  std::string upload_;
  std::string mark_;
  size_t parts_ = 0;
  std::string part_list_;
  std::string part_;
  std::string tag_;
};

class S3Storage : public Storage {
 public:
  S3Storage(S3Address root, std::unique_ptr<S3Client> client)
      : root_(std::move(root)), client_(std::move(client)) {}

  std::string Locate(std::string_view name) const override {
    std::string location = fmt::format("{}{}/{}{}", kS3Scheme, root_.bucket, root_.key, name);
    if (name.empty()) location.pop_back();
    return location;
  }

  absl::StatusOr<std::unique_ptr<ObjectReader>> Open(const std::string& name) override {
    auto reader = std::make_unique<S3ObjectReader>(*client_, root_.key + name, Locate(name));
    RETURN_IF_ERROR(reader->Fetch());
    return std::unique_ptr<ObjectReader>(std::move(reader));
  }

  absl::StatusOr<std::unique_ptr<ObjectWriter>> Create(const std::string& name) override {
    return std::make_unique<S3ObjectWriter>(*client_, root_.key + name, Locate(name));
  }

  absl::StatusOr<std::vector<ObjectEntry>> List(const std::string& folder, Depth depth) override {
    std::vector<ObjectEntry> entries;
    RETURN_IF_ERROR(WithContext(AddEntries(root_.key + folder, depth, entries),
                                "cannot list " + Locate(folder)));
    std::ranges::sort(entries, {}, &ObjectEntry::name);
    // A folder may be on two pages.
    const auto repeats = std::ranges::unique(entries, {}, &ObjectEntry::name);
    entries.erase(repeats.begin(), repeats.end());
    return entries;
  }

  absl::Status Remove(const std::string& name) override {
    const absl::Status status =
        client_->Call({.method = "DELETE", .key = root_.key + name}).status();
    if (absl::IsNotFound(status)) return absl::OkStatus();
    return WithContext(status, "cannot delete " + Locate(name));
  }

  absl::Status RemoveDrafts(const std::string& name) override {
    return WithContext(AbortUploads(root_.key + name),
                       "cannot abort the uploads to " + Locate(name));
  }

 private:
  absl::Status AddEntries(const std::string& prefix, Depth depth,
                          std::vector<ObjectEntry>& entries) {
    S3Request request{.query = {{"list-type", "2"}, {"prefix", prefix}}};
    if (depth == Depth::kChildren) request.query["delimiter"] = "/";
    for (;;) {
      ASSIGN_OR_RETURN(const XmlElement page, client_->CallForXml(request, "ListBucketResult"));
      for (const XmlElement& element : page.children) {
        const bool object = element.name == "Contents";
        if (!object && element.name != "CommonPrefixes") continue;
        const std::string key = element.TextOf(object ? "Key" : "Prefix");
        // Consoles make an empty object to stand for a folder.
        if (!key.starts_with(prefix) || (object && key.ends_with('/'))) continue;
        ObjectEntry& entry = entries.emplace_back(ObjectEntry{key.substr(root_.key.size())});
        if (object && !absl::SimpleAtoi(element.TextOf("Size"), &entry.bytes)) {
          return absl::DataLossError("the server's list lacks an object's size");
        }
      }
      if (entries.size() > kMaxListed) return Invalid("it holds over {} objects", kMaxListed);
      if (page.TextOf("IsTruncated") != "true") return absl::OkStatus();
      RETURN_IF_ERROR(TurnPage(page, {{"continuation-token", "NextContinuationToken"}}, request));
    }
  }

  absl::Status AbortUploads(const std::string& key) {
    const bool folder = key.empty() || key.ends_with('/');
    S3Request request{.query = {{"uploads", ""}, {"prefix", key}}};
    for (;;) {
      ASSIGN_OR_RETURN(const XmlElement page,
                       client_->CallForXml(request, "ListMultipartUploadsResult"));
      for (const XmlElement& upload : page.children) {
        const std::string its_key = upload.TextOf("Key");
        if (upload.name != "Upload" || !(folder ? its_key.starts_with(key) : its_key == key)) {
          continue;
        }
        RETURN_IF_ERROR(AbortUpload(*client_, its_key, upload.TextOf("UploadId")));
      }
      if (page.TextOf("IsTruncated") != "true") return absl::OkStatus();
      RETURN_IF_ERROR(TurnPage(
          page, {{"key-marker", "NextKeyMarker"}, {"upload-id-marker", "NextUploadIdMarker"}},
          request));
    }
  }

  // Sets each of the `markers`' parameters from its element of the page.
  static absl::Status TurnPage(const XmlElement& page,
                               const std::map<std::string, std::string>& markers,
                               S3Request& request) {
    const auto before = request.query;
    for (const auto& [parameter, element] : markers) {
      if (std::string marker = page.TextOf(element); !marker.empty()) {
        request.query[parameter] = std::move(marker);
      }
    }
    if (request.query != before) return absl::OkStatus();
    return absl::DataLossError("the server cut a list short, and does not say where it goes on");
  }

  const S3Address root_;
  const std::unique_ptr<S3Client> client_;
};

}  // namespace

absl::StatusOr<S3Address> S3Address::Parse(std::string_view location) {
  location.remove_prefix(std::min(kS3Scheme.size(), location.size()));
  const size_t slash = std::min(location.find('/'), location.size());
  S3Address address{std::string(location.substr(0, slash)),
                    std::string(location.substr(std::min(slash + 1, location.size())))};
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_';
  };
  // The error does not repeat it, as it may hold a password.
  if (address.bucket.empty() || !absl::ascii_isalnum(address.bucket.front()) ||
      !std::ranges::all_of(address.bucket, allowed)) {
    return Invalid(
        "after s3:// comes a bucket's name, of letters, digits, '-', '.' and '_'; the server is "
        "named in AWS_ENDPOINT_URL_S3");
  }
  if (address.key.size() > kLongestKeyBytes) {
    return Invalid("a key in S3 has at most {} bytes", kLongestKeyBytes);
  }
  return address;
}

absl::StatusOr<std::unique_ptr<Storage>> S3StorageAt(S3Address root, StorageOptions options) {
  if (!root.key.empty() && !root.key.ends_with('/')) root.key += '/';
  ASSIGN_OR_RETURN(std::unique_ptr<S3Client> client,
                   S3Client::For(root.bucket, std::move(options)));
  return std::make_unique<S3Storage>(std::move(root), std::move(client));
}

}  // namespace roundel::transfer
