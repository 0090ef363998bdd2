# What Roundel::client needs. The installed CMake package includes this file too.
find_package(Threads REQUIRED)
find_package(Protobuf REQUIRED) # Debian ships no CONFIG file for it.
find_package(gRPC CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)
