// The web console: the files of web/, and the calls that they make. docs/console.md is its
// manual.
#pragma once

#include "net/address.h"
#include "router/http/site.h"

namespace roundel::router::console {

// For a server that listens on `address`, with or without TLS.
http::Site MakeSite(const net::Address& address, bool tls);

}  // namespace roundel::router::console
