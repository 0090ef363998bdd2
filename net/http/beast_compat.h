// What differs between the releases of Boost.Beast. Private to this folder.
#pragma once

#include <boost/beast/http/basic_parser.hpp>
#include <boost/version.hpp>

namespace roundel::net::http {

// Newer releases report a trailer apart, and this drops it. Older ones report it as one more field,
// after the header is done.
template <bool IsRequest>
class BeastParser : public boost::beast::http::basic_parser<IsRequest> {
#if BOOST_VERSION >= 109000
  void on_trailer_field_impl(boost::beast::http::field /*field*/,
                             boost::beast::string_view /*name*/,
                             boost::beast::string_view /*value*/,
                             boost::beast::error_code& /*error*/) override {}
#endif
};

}  // namespace roundel::net::http
