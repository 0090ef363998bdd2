roundel_library(backup roundel_transfer OpenSSL::Crypto)
