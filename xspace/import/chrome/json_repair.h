#pragma once

// Finds where a value of almost-JSON ends, and makes it JSON. Kineto prints its traces with format
// strings, so its versions have written:
//   - bare inf, nan and N/A, a key without a value, and a comma after an object's last member;
//   - control characters, and the lone backslashes of Windows paths;
//   - bare quotes, above all where PyTorch 2.0 takes a line of source for a file's name;
//   - /" for \", as it turns every backslash into a slash.
// Python adds lone surrogates, for the bytes of a file's name that are not UTF-8.

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace xplainer::chrome {

enum class JsonPlace : uint8_t { kEvent, kKeyBesideEvents, kValueBesideEvents };

struct MendedValue {
  enum class Status : uint8_t { kWhole, kCutOff, kMalformed };

  Status status = Status::kWhole;
  size_t end = 0;     // Of a whole value in the text, or where it is malformed.
  std::string error;  // Why it is malformed.
  // Whether the outcome may be another once more text follows.
  bool reached_end_of_text = false;
  size_t repairs = 0;
  std::string json;  // Of a whole value, in valid UTF-8.
};

// Reads the value that `text` starts with, in linear time.
MendedValue MendValue(std::string_view text, JsonPlace place);

}  // namespace xplainer::chrome
