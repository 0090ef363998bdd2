// Objects as the files under a folder.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "net/descriptor.h"
#include "transfer/storage.h"

namespace roundel::transfer {

// Files are readable only by their owner. A folder is made with its first object and, unless it is
// the root, goes with its last. Lists leave out whatever has a name that begins with a dot, as the
// draft of an object does.
std::unique_ptr<Storage> FolderStorageAt(std::filesystem::path root);

// Reads from where the file stands now. Errors call it `name`.
std::unique_ptr<ObjectReader> ReaderOfFile(net::Descriptor file, std::string name);

}  // namespace roundel::transfer
