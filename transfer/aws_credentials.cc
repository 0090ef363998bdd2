#include "transfer/aws_credentials.h"

#include <absl/strings/ascii.h>
#include <absl/time/clock.h>
#include <absl/time/time.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

#include "base/status.h"
#include "router/dynamodb/reader.h"
#include "transfer/files.h"

namespace roundel::transfer {
namespace {

constexpr size_t kMaxAwsFileBytes = size_t{4} << 20;
// A key is replaced this long before its end, which allows for a slow request and a wrong clock.
constexpr Duration kKeyRenewalMargin = 5min;
constexpr Duration kLeastKeyAge = 1s;

// The first of these variables that has a value.
std::string AwsVariable(std::initializer_list<std::string> names) {
  for (const std::string& name : names) {
    const char* value = std::getenv(name.c_str());
    if (value != nullptr && *value != '\0') return value;
  }
  return "";
}

std::string SettingIn(const IniSection& section, std::string_view name) {
  const auto found = section.find(name);
  return found == section.end() ? "" : found->second;
}

absl::StatusOr<std::string> ReadAwsText(std::FILE& file, std::string_view name) {
  std::string text(kMaxAwsFileBytes + 1, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), &file));
  if (std::ferror(&file) != 0) return SystemError(fmt::format("cannot read {}", name));
  if (text.size() <= kMaxAwsFileBytes) return text;
  return Invalid("{} takes over {} MB", name, kMaxAwsFileBytes >> 20);
}

// A missing file has no sections.
absl::StatusOr<IniSections> ReadAwsFile(const char* variable, std::string_view usual_name) {
  std::string path = AwsVariable({variable});
  if (path.empty()) path = fmt::format("~/.aws/{}", usual_name);
  if (path.starts_with("~/")) path.replace(0, 1, AwsVariable({"HOME"}));
  const File file(std::fopen(path.c_str(), "rbe"));
  if (!file && (errno == ENOENT || errno == ENOTDIR)) return IniSections();
  if (!file) return SystemError("cannot read " + path);
  ASSIGN_OR_RETURN(const std::string text, ReadAwsText(*file, path));
  absl::StatusOr<IniSections> sections = ParseIni(text);
  if (!sections.ok()) return WithContext(sections.status(), path);
  return sections;
}

absl::Status CheckAwsKey(const AwsKey& key) {
  if (key.access_key.empty() || key.secret_key.empty()) {
    return Invalid("a key needs both its access key and its secret key");
  }
  // These go into headers.
  if (std::ranges::all_of(key.access_key + key.session_token, absl::ascii_isgraph)) {
    return absl::OkStatus();
  }
  return Invalid("the access key or the session token has a space or a control code");
}

struct FoundAwsKey {
  AwsKey key;
  std::optional<Duration> lifetime;
};

absl::StatusOr<FoundAwsKey> ParseProcessKey(const std::string& json) {
  const router::dynamodb::Reader reader(json);
  const router::dynamodb::Field& root = reader.root();
  FoundAwsKey found{.key = {root["AccessKeyId"].Required().OwnedString().value_or(""),
                            root["SecretAccessKey"].Required().OwnedString().value_or(""),
                            root["SessionToken"].OwnedString().value_or("")}};
  const std::optional<std::string> expiration = root["Expiration"].OwnedString();
  // The reader's own message might quote the secret.
  if (root["Version"].Integer() != 1 || !reader.status().ok()) {
    return Invalid(
        "credential_process must print JSON with Version 1, AccessKeyId and "
        "SecretAccessKey");
  }
  if (!expiration) return found;
  absl::Time end;
  if (!absl::ParseTime(absl::RFC3339_full, *expiration, &end, nullptr)) {
    return Invalid("credential_process must give its Expiration as in 2030-01-31T12:00:00Z");
  }
  found.lifetime = absl::ToChronoSeconds(
      std::clamp(end - absl::Now(), absl::ZeroDuration(), absl::Hours(24 * 365)));
  return found;
}

// The command keeps the terminal, on which it may ask for a code.
absl::StatusOr<FoundAwsKey> RunCredentialProcess(const std::string& command) {
  // NOLINTNEXTLINE(bugprone-command-processor): the setting is a command line.
  std::FILE* output = popen(command.c_str(), "re");
  if (output == nullptr) return SystemError("cannot run credential_process");
  const absl::StatusOr<std::string> json = ReadAwsText(*output, "credential_process's output");
  const int outcome = pclose(output);
  RETURN_IF_ERROR(json.status());
  if (outcome == 0) return ParseProcessKey(*json);
  if (!WIFEXITED(outcome)) return absl::UnavailableError("credential_process was killed");
  return absl::UnavailableError(
      fmt::format("credential_process failed with exit code {}", WEXITSTATUS(outcome)));
}

absl::Status RefuseAwsLogin(std::string_view what) {
  return absl::UnimplementedError(fmt::format(
      "{} is not supported; use another profile that has `credential_process = aws configure "
      "export-credentials --profile NAME`, with the name of this one",
      what));
}

// In the order in which AWS's tools look, so that we never sign as somebody else than they would.
absl::StatusOr<FoundAwsKey> KeyOfProfile(const AwsProfile& profile) {
  if (!profile.Setting("role_arn").empty() ||
      !AwsVariable({"AWS_WEB_IDENTITY_TOKEN_FILE"}).empty()) {
    return RefuseAwsLogin("assuming a role");
  }
  if (!profile.Setting("sso_account_id").empty()) return RefuseAwsLogin("single sign-on");
  const AwsKey key{profile.Setting("aws_access_key_id"), profile.Setting("aws_secret_access_key"),
                   profile.Setting("aws_session_token")};
  if (key != AwsKey()) return FoundAwsKey{.key = key};
  const std::string command = profile.Setting("credential_process");
  if (!command.empty()) return RunCredentialProcess(command);
  return absl::NotFoundError(
      "no key was found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. The role "
      "of an instance or a container is not supported, except through a profile that has "
      "`credential_process = aws configure export-credentials --profile default`");
}

}  // namespace

absl::StatusOr<AwsProfile> AwsProfile::Read(const std::string& name) {
  AwsProfile profile;
  profile.name_ = name.empty() ? AwsVariable({"AWS_PROFILE", "AWS_DEFAULT_PROFILE"}) : name;
  if (profile.name_.empty()) profile.name_ = "default";
  ASSIGN_OR_RETURN(IniSections config, ReadAwsFile("AWS_CONFIG_FILE", "config"));
  ASSIGN_OR_RETURN(IniSections keys, ReadAwsFile("AWS_SHARED_CREDENTIALS_FILE", "credentials"));
  const std::string heading = "profile " + profile.name_;
  const bool is_default = profile.name_ == "default";
  if (!is_default && !config.contains(heading) && !keys.contains(profile.name_)) {
    return Invalid("neither AWS's config file nor its credentials file has the profile '{}'",
                   profile.name_);
  }
  // A merge keeps what is there already.
  profile.settings_ = std::move(keys[profile.name_]);
  profile.settings_.merge(config[heading]);
  if (is_default) profile.settings_.merge(config["default"]);
  profile.services_ = std::move(config["services " + profile.Setting("services")]);
  return profile;
}

std::string AwsProfile::Region() const {
  const std::string region = AwsVariable({"AWS_REGION", "AWS_DEFAULT_REGION"});
  return region.empty() ? Setting("region") : region;
}

std::string AwsProfile::CaBundle() const {
  const std::string path = AwsVariable({"AWS_CA_BUNDLE"});
  return path.empty() ? Setting("ca_bundle") : path;
}

std::string AwsProfile::EndpointUrl(std::string_view service) const {
  std::string ignore = AwsVariable({"AWS_IGNORE_CONFIGURED_ENDPOINT_URLS"});
  if (ignore.empty()) ignore = Setting("ignore_configured_endpoint_urls");
  if (absl::AsciiStrToLower(ignore) == "true") return "";
  std::string url = AwsVariable(
      {"AWS_ENDPOINT_URL_" + absl::AsciiStrToUpper(std::string(service)), "AWS_ENDPOINT_URL"});
  if (url.empty()) url = SettingIn(services_, fmt::format("{}.endpoint_url", service));
  return url.empty() ? Setting("endpoint_url") : url;
}

std::string AwsProfile::Setting(std::string_view name) const { return SettingIn(settings_, name); }

absl::StatusOr<std::shared_ptr<AwsCredentials>> AwsCredentials::Fixed(AwsKey key) {
  RETURN_IF_ERROR(CheckAwsKey(key));
  auto credentials = std::make_shared<AwsCredentials>();
  credentials->key_ = std::move(key);
  return credentials;
}

absl::StatusOr<std::shared_ptr<AwsCredentials>> AwsCredentials::Find(const std::string& profile) {
  AwsKey key{AwsVariable({"AWS_ACCESS_KEY_ID"}), AwsVariable({"AWS_SECRET_ACCESS_KEY"}),
             AwsVariable({"AWS_SESSION_TOKEN"})};
  if (profile.empty() && !(key.access_key.empty() && key.secret_key.empty())) {
    const absl::Status fault = CheckAwsKey(key);
    if (!fault.ok()) return WithContext(fault, "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    return Fixed(std::move(key));
  }
  ASSIGN_OR_RETURN(const AwsProfile found, AwsProfile::Read(profile));
  auto credentials = std::make_shared<AwsCredentials>();
  credentials->profile_ = found.name();
  const absl::Status status = credentials->Load();
  if (!status.ok()) return WithContext(status, fmt::format("AWS profile '{}'", found.name()));
  return credentials;
}

AwsKey AwsCredentials::Get() {
  const std::lock_guard lock(mutex_);
  const Instant now = std::chrono::steady_clock::now();
  if (renew_at_ && now >= *renew_at_) {
    last_failure_ = Load();
    if (!last_failure_.ok()) renew_at_ = last_load_ + 10 * kLeastKeyAge;
  }
  return key_;
}

bool AwsCredentials::Expire(const AwsKey& key) {
  if (profile_.empty()) return false;
  const std::lock_guard lock(mutex_);
  if (key == key_) renew_at_ = last_load_ + kLeastKeyAge;
  return true;
}

std::string AwsCredentials::Advice() const {
  if (profile_.empty()) {
    return "give a new key, or use a profile, whose key is read again when it expires";
  }
  const std::lock_guard lock(mutex_);
  if (last_failure_.ok()) return fmt::format("AWS profile '{}' gives no newer key", profile_);
  return fmt::format("AWS profile '{}': {}", profile_, MessageOf(last_failure_));
}

absl::Status AwsCredentials::Load() {
  const absl::StatusOr<AwsProfile> profile = AwsProfile::Read(profile_);
  const absl::StatusOr<FoundAwsKey> found =
      profile.ok() ? KeyOfProfile(*profile) : absl::StatusOr<FoundAwsKey>(profile.status());
  last_load_ = std::chrono::steady_clock::now();
  RETURN_IF_ERROR(found.status());
  RETURN_IF_ERROR(CheckAwsKey(found->key));
  key_ = found->key;
  renew_at_.reset();
  if (const std::optional<Duration> lifetime = found->lifetime) {
    // A process may give its cached key until the very end, and must not be run for each request.
    renew_at_ = last_load_ + std::max({*lifetime - kKeyRenewalMargin, *lifetime / 2, kLeastKeyAge});
  }
  return absl::OkStatus();
}

}  // namespace roundel::transfer
