#pragma once

#include <cstddef>
#include <span>
#include <string_view>

namespace xplainer::riegeli {

constexpr char kUncompressed = 0;

// Decodes `stored`, in the codec of that letter, as far as it is sound and `out` has room. Returns
// how many bytes came of it. Throws wire::Malformed if the codec is unknown.
size_t Decompress(char codec, std::string_view stored, std::span<char> out);

}  // namespace xplainer::riegeli
