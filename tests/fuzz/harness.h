#pragma once

// Carries a fuzzer's input through one tool or export. An Error is a right answer to bad input; any
// other exception, or output that is not the JSON that it claims to be, is a finding.

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace xplainer::fuzz {

// The last byte chooses the question, so that one input costs one tool's time.
struct Input {
  Input(const uint8_t* data, size_t size);

  std::string_view content;
  uint8_t question = 0;
};

struct File {
  std::string_view name;
  std::string_view content;
};

void AskAboutContent(std::string_view content, uint8_t question);

// For formats that are told by their files' names.
void AskAboutFolder(const std::vector<File>& files, uint8_t question);

}  // namespace xplainer::fuzz
