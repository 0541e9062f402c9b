#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "xspace/model/text_table.h"

namespace xplainer::inline model {

// A function of a text, computed once for each text that is asked about.
template <typename Class>
class TextClasses {
 public:
  TextClasses(const TextTable& texts, std::function<Class(std::string_view)> classify)
      : texts_(texts), classify_(std::move(classify)) {}

  Class operator[](TextId text) {
    if (text >= slots_.size() || slots_[text] == 0) [[unlikely]]
      Classify(text);
    return classes_[slots_[text] - 1];
  }

 private:
  [[gnu::noinline]] void Classify(TextId text) {
    if (text >= slots_.size()) slots_.resize(texts_.size());
    classes_.push_back(classify_(texts_[text]));
    slots_[text] = classes_.size();
  }

  const TextTable& texts_;
  std::function<Class(std::string_view)> classify_;
  std::vector<uint32_t> slots_;  // Positions in `classes_`, from 1.
  std::vector<Class> classes_;
};

}  // namespace xplainer::inline model
