// What this process may use of its machine. A container or a systemd unit may allow it less than
// the machine has, by way of a control group.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>

namespace roundel {

// The tightest of the process's group and those above it. Each is absent if nothing limits it.
struct CgroupLimits {
  std::optional<double> cores;
  std::optional<uint64_t> memory_bytes;
};

// Reads version 1 or 2, from proc/ and sys/ under `root`.
CgroupLimits ReadCgroupLimits(const std::filesystem::path& root);

// The group is read once, at the first call of either. A part of a core counts as one.
size_t UsableCores();
std::optional<uint64_t> MemoryLimit();

// Raises the limit on open files as far as it goes, and returns it.
size_t RaiseOpenFileLimit();

}  // namespace roundel
