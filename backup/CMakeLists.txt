roundel_library(backup roundel_transfer roundel_encryption OpenSSL::Crypto)
