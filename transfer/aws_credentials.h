// Finds keys and settings where AWS's tools do: in the variables, and then in a profile of the
// shared credentials and config files. It never asks a metadata service.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/time.h"
#include "transfer/ini.h"

namespace roundel::transfer {

struct AwsKey {
  bool operator==(const AwsKey&) const = default;

  std::string access_key;
  std::string secret_key;
  // Empty unless the key is temporary.
  std::string session_token;
};

// A profile as the files had it when it was read. Each setting is empty if nothing gives it, and
// AWS's variable for it comes before the files.
class AwsProfile {
 public:
  // Without a `name` it is AWS_PROFILE's, or else the default one, which alone may be missing.
  static absl::StatusOr<AwsProfile> Read(const std::string& name = "");

  const std::string& name() const { return name_; }
  std::string Region() const;
  std::string CaBundle() const;
  // `service` is as in the config file: "s3", "dynamodb" or "dynamodb_streams".
  std::string EndpointUrl(std::string_view service) const;
  // From the files alone, as in "s3.addressing_style".
  std::string Setting(std::string_view name) const;

 private:
  std::string name_;
  IniSection settings_;
  // The section that the setting `services` names.
  IniSection services_;
};

// The key to sign with, which is read again when it runs out. Any thread may call any method.
class AwsCredentials {
 public:
  // A key that never changes.
  static absl::StatusOr<std::shared_ptr<AwsCredentials>> Fixed(AwsKey key);
  // Takes the key from the variables, unless `profile` names one or they have none. Then it is the
  // profile's own, or what its credential_process prints.
  static absl::StatusOr<std::shared_ptr<AwsCredentials>> Find(const std::string& profile = "");

  // May run the credential_process. If that fails, the key is the last one that it gave.
  AwsKey Get();
  // Says that a server has found `key` to be expired, so that a later Get looks for another.
  // Returns whether one can turn up.
  bool Expire(const AwsKey& key);
  // What a user should do about a key that stays expired.
  std::string Advice() const;

 private:
  absl::Status Load();

  // Empty if the key is fixed. It does not change.
  std::string profile_;
  mutable std::mutex mutex_;
  // The rest is guarded by mutex_, which is held while the key is read, so that one thread does it.
  AwsKey key_;
  std::optional<Instant> renew_at_;
  Instant last_load_;
  absl::Status last_failure_;
};

}  // namespace roundel::transfer
