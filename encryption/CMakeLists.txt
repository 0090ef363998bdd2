roundel_library(encryption roundel_base)
target_link_libraries(roundel_encryption PRIVATE OpenSSL::Crypto)
