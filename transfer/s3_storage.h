// Objects under a prefix of an S3 bucket.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <string_view>

#include "transfer/storage.h"

namespace roundel::transfer {

inline constexpr std::string_view kS3Scheme = "s3://";

struct S3Address {
  // Takes s3://BUCKET or s3://BUCKET/KEY.
  static absl::StatusOr<S3Address> Parse(std::string_view location);

  std::string bucket;
  std::string key;
};

// The address's key is the root folder, with or without its '/'. A reader holds up to 8 MiB. A
// writer holds 8 MiB, and as much again for each 1,000 parts that it has sent.
absl::StatusOr<std::unique_ptr<Storage>> S3StorageAt(S3Address root, StorageOptions options);

}  // namespace roundel::transfer
