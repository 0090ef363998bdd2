#include "backup/sealed_object.h"

#include <optional>
#include <utility>

#include "base/status.h"
#include "encryption/cipher.h"

namespace roundel::backup {
namespace {

constexpr std::string_view kSealedMagic = "roundel aes-gcm\n";
constexpr size_t kSealedHeaderBytes = kSealedMagic.size() + encryption::kNonceBytes;
constexpr size_t kChunkBytes = 64 << 10;

encryption::Key KeyOfObject(const encryption::Key& key, std::string_view header) {
  return key.Derive("backup object", header);
}

class UnsealingReader final : public transfer::ObjectReader {
 public:
  UnsealingReader(std::unique_ptr<transfer::ObjectReader> object, const encryption::Key& key,
                  std::string name)
      : object_(std::move(object)), key_(key), name_(std::move(name)) {}

  absl::StatusOr<size_t> Read(std::span<char> into) override {
    size_t filled = 0;
    while (filled < into.size() && (!unread_.empty() || !ended_)) {
      if (unread_.empty()) RETURN_IF_ERROR(ReadChunk());
      const size_t count = unread_.copy(&into[filled], into.size() - filled);
      unread_.remove_prefix(count);
      filled += count;
    }
    return filled;
  }
  absl::Status Rewind() override {
    return absl::UnimplementedError("an encrypted object is read only once");
  }
  uint64_t size() const override { return object_->size(); }

 private:
  absl::StatusOr<std::string> ReadStored(size_t most) {
    std::string bytes(most, '\0');
    ASSIGN_OR_RETURN(const size_t count, object_->Read(bytes));
    bytes.resize(count);
    return bytes;
  }

  absl::Status ReadChunk() {
    if (chunks_ == 0) {
      ASSIGN_OR_RETURN(const std::string header, ReadStored(kSealedHeaderBytes));
      key_ = KeyOfObject(key_, header);
    }
    ASSIGN_OR_RETURN(const std::string sealed, ReadStored(kChunkBytes + encryption::kSealBytes));
    std::optional<std::string> chunk = encryption::Unseal(key_, chunks_++, name_, sealed);
    if (!chunk) return Invalid("it is not as it was when it was encrypted");
    chunk_ = *std::move(chunk);
    unread_ = chunk_;
    ended_ = chunk_.size() < kChunkBytes;
    return absl::OkStatus();
  }

  const std::unique_ptr<transfer::ObjectReader> object_;
  // The operator's until the header has been read, and then the object's own.
  encryption::Key key_;
  const std::string name_;
  uint64_t chunks_ = 0;
  std::string chunk_;
  std::string_view unread_;
  bool ended_ = false;
};

}  // namespace

ObjectSealer::ObjectSealer(const encryption::Key& key, std::string name)
    : name_(std::move(name)),
      unsent_header_(std::string(kSealedMagic) + encryption::RandomNonce()),
      key_(KeyOfObject(key, unsent_header_)) {}

std::string ObjectSealer::Add(std::string_view bytes) {
  std::string sealed = std::exchange(unsent_header_, {});
  pending_ += bytes;
  std::string_view rest = pending_;
  for (; rest.size() >= kChunkBytes; rest.remove_prefix(kChunkBytes)) {
    sealed += encryption::Seal(key_, chunks_++, name_, rest.substr(0, kChunkBytes));
  }
  pending_.erase(0, pending_.size() - rest.size());
  return sealed;
}

std::string ObjectSealer::Finish() {
  return std::exchange(unsent_header_, {}) + encryption::Seal(key_, chunks_++, name_, pending_);
}

std::unique_ptr<transfer::ObjectReader> Unsealed(std::unique_ptr<transfer::ObjectReader> object,
                                                 const encryption::Key& key, std::string name) {
  return std::make_unique<UnsealingReader>(std::move(object), key, std::move(name));
}

}  // namespace roundel::backup
