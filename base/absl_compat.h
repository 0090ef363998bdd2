// A build under AddressSanitizer includes this first in every file. Current abseil and protobuf lay
// out their tables anew and poison spare capacity in such a build, which their libraries, built
// without it, would not follow.
#pragma once

#include <absl/base/config.h>

#undef ABSL_HAVE_ADDRESS_SANITIZER
