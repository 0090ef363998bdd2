roundel_library(router_json roundel_router simdjson::simdjson)
