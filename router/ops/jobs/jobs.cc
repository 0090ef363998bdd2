#include "router/ops/jobs/jobs.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <utility>

#include "base/status.h"
#include "cluster/health.h"
#include "item/messages.h"
#include "router/ops/catalog_change.h"

namespace roundel::router {
namespace {

// A key has up to 1,024 bytes, and this leaves room for the names that jobs add.
constexpr size_t kMaxS3PrefixBytes = 850;
constexpr size_t kMaxBucketBytes = 255;

absl::Status ValidateBucket(std::string_view bucket) {
  const auto fits = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  };
  if (!bucket.empty() && bucket.size() <= kMaxBucketBytes && std::ranges::all_of(bucket, fits) &&
      absl::ascii_isalnum(bucket.front()) && absl::ascii_isalnum(bucket.back())) {
    return absl::OkStatus();
  }
  return Invalid("'{}' is not the name of an S3 bucket", item::Excerpt(bucket));
}

// A server or a proxy may resolve dots and double slashes, and so reach outside the prefix.
absl::Status ValidateS3Prefix(const std::string& prefix) {
  if (prefix.size() > kMaxS3PrefixBytes) {
    return Invalid("An S3 prefix has at most {} bytes", kMaxS3PrefixBytes);
  }
  const std::string path = "/" + prefix + (prefix.empty() || prefix.ends_with('/') ? "" : "/");
  const auto has = [&path](const char* part) { return path.find(part) != std::string::npos; };
  if (std::ranges::any_of(prefix, absl::ascii_iscntrl) || has("//") || has("/./") || has("/../")) {
    return Invalid(
        "An S3 prefix with a control character, or with a part that is empty, '.' or '..', is not "
        "supported");
  }
  return absl::OkStatus();
}

}  // namespace

Answer<wire::Reply> StartJob(Context context, wire::Job job, std::string request_id) {
  CO_RETURN_IF_ERROR(ValidateBucket(job.bucket()));
  CO_RETURN_IF_ERROR(ValidateS3Prefix(job.prefix()));
  CO_ASSIGN_OR_RETURN(const cluster::CatalogPtr catalog,
                      co_await context.proxy.ConfirmedCatalog(context.deadline));
  CO_RETURN_IF_ERROR(
      cluster::NeedsLevel(catalog->level(), "An export, an import or a scheduled backup"));
  CO_ASSIGN_OR_RETURN(const cluster::Health health,
                      co_await cluster::CheckHealth(context.loop, context.proxy, context.deadline));
  if (std::ranges::none_of(health.routers, &wire::Router::runs_jobs)) {
    co_return Invalid(
        "No router can reach S3. Start one with --jobs, with AWS_ACCESS_KEY_ID and "
        "AWS_SECRET_ACCESS_KEY or a profile, and with AWS_ENDPOINT_URL_S3 unless the bucket is on "
        "AWS");
  }
  wire::CatalogChange change;
  *change.mutable_job_change()->mutable_start() = std::move(job);
  co_return co_await ChangeCatalog(context, std::move(change), std::move(request_id));
}

v1::JobFailure FailureOf(const wire::Job& job) {
  v1::JobFailure failure;
  failure.set_code(job.failure().code());
  failure.set_message(job.failure().message());
  failure.set_unix_millis(job.failure().unix_millis());
  return failure;
}

}  // namespace roundel::router
