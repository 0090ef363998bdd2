roundel_library(net roundel_base)
target_link_libraries(roundel_net PRIVATE OpenSSL::SSL)

add_subdirectory(grpc)
add_subdirectory(http)
