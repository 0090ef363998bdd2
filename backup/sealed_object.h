// How a backup's object is encrypted. docs/encryption.md gives the format.
//
// It is cut into chunks that are sealed one by one, so none is used before it has been checked.
// Each is bound to its place and to the object's name, and only the last is short. So nothing can
// be changed, reordered, swapped or cut off unnoticed.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "encryption/key.h"
#include "transfer/storage.h"

namespace roundel::backup {

// Gives the bytes to be stored for an object of that name, a piece at a time.
class ObjectSealer {
 public:
  ObjectSealer(const encryption::Key& key, std::string name);

  std::string Add(std::string_view bytes);
  // Nothing may be added afterwards.
  std::string Finish();

 private:
  std::string name_;
  std::string unsent_header_;
  encryption::Key key_;
  uint64_t chunks_ = 0;
  std::string pending_;
};

// Reads such an object. What does not unseal is InvalidArgument, as bad gzip is.
std::unique_ptr<transfer::ObjectReader> Unsealed(std::unique_ptr<transfer::ObjectReader> object,
                                                 const encryption::Key& key, std::string name);

}  // namespace roundel::backup
