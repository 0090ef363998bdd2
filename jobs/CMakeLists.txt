roundel_library(jobs roundel_backup roundel_transfer roundel_cluster OpenSSL::Crypto)
