roundel_library(trigger roundel_transfer roundel_router_dynamodb absl::time)
