#include "xspace/model/text_table.h"

#include <algorithm>

#include "xspace/base/text.h"

namespace xplainer::inline model {
namespace {

constexpr size_t kBlockBytes = 32 << 10;

}  // namespace

TextTable::TextTable() : texts_{""}, ids_{{"", 0}} {}

TextId TextTable::Intern(std::string_view bytes) {
  std::string scratch;
  const std::string_view text = ValidUtf8(bytes, scratch);
  const std::scoped_lock lock(mutex_);
  return ids_
      .lazy_emplace(text,
                    [&](const auto& construct) {
                      texts_.push_back(Store(text));
                      construct(texts_.back(), texts_.size() - 1);
                    })
      ->second;
}

std::string_view TextTable::Keep(std::string_view bytes) {
  std::string scratch;
  const std::string_view text = ValidUtf8(bytes, scratch);
  const std::scoped_lock lock(mutex_);
  return Store(text);
}

std::string_view TextTable::Store(std::string_view text) {
  if (blocks_.empty() || blocks_.back().capacity() - blocks_.back().size() < text.size()) {
    blocks_.emplace_back().reserve(std::max(kBlockBytes, text.size()));
    block_bytes_ += blocks_.back().capacity();
  }
  const std::string_view block = blocks_.back().append(text);
  return block.substr(block.size() - text.size());
}

size_t TextTable::MemoryBytes() const {
  return block_bytes_ + texts_.capacity() * sizeof(std::string_view) +
         ids_.capacity() * sizeof(decltype(ids_)::value_type);
}

}  // namespace xplainer::inline model
