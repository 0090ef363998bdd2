set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Werror)
# Designated initialisers leave out the fields whose defaults are right.
add_compile_options(-Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_VERSION MATCHES "^14[.]")
  # g++ 14 gives this warning wrongly, for the destructor of a StatusOr in a coroutine's frame.
  add_compile_options(-Wno-maybe-uninitialized)
endif()
# Some libraries ask for this, and the precompiled headers must be built as their users are.
add_compile_options(-pthread)
if(NOT ROUNDEL_ENVIRONMENT)
  # mold 2.40 cannot link what g++ 16 makes.
  add_link_options(-fuse-ld=mold)
endif()
# See targets.cmake. g++ takes an included .cc file for a header, and objects to its anonymous
# namespace.
set(CMAKE_UNITY_BUILD ON)
add_compile_options(-Wno-subobject-linkage)

# It makes going back to an earlier state of the code quick, as after `git stash`.
find_program(ccache ccache)
if(ccache AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_DEPEND=1 CCACHE_SLOPPINESS=pch_defines,time_macros ${ccache})
endif()

if(ROUNDEL_SANITIZE)
  add_compile_options(-Og -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options(--include=${PROJECT_SOURCE_DIR}/base/absl_compat.h)
  if(ROUNDEL_ENVIRONMENT)
    # Without NDEBUG, gRPC's and protobuf's headers disagree with conda-forge's builds of them.
    add_compile_definitions(NDEBUG _GLIBCXX_ASSERTIONS)
    # With these checks g++ cannot tell that a function's address is not null, which abseil's tables
    # ask at compile time. AddressSanitizer still catches a null pointer that is followed.
    add_compile_options(-fno-sanitize=null,nonnull-attribute,returns-nonnull-attribute)
  endif()
  add_link_options(-fsanitize=address,undefined)
else()
  # g++ 12 reports an impossible overlap in std::string at -O2 (GCC bug 105329).
  add_compile_options(-O2 -g1 -DNDEBUG -Wno-restrict)
endif()
