// The fixed numbers of RocksDB's files. Private to this folder.
#pragma once

#include <boost/endian/conversion.hpp>
#include <cstddef>
#include <string>
#include <string_view>

namespace roundel::store {

template <typename Number>
Number LoadLittle(std::string_view bytes, size_t offset) {
  return boost::endian::endian_load<Number, sizeof(Number), boost::endian::order::little>(
      reinterpret_cast<const unsigned char*>(bytes.data() + offset));
}

template <typename Number>
void StoreLittle(Number number, std::string& bytes, size_t offset) {
  boost::endian::endian_store<Number, sizeof(Number), boost::endian::order::little>(
      reinterpret_cast<unsigned char*>(bytes.data() + offset), number);
}

}  // namespace roundel::store
