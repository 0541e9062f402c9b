#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "convert/tools/registry/answer.h"
#include "convert/tools/registry/params.h"

namespace xplainer::tools {

// Tools return everything unless the caller sets this limit.
class RowLimit {
 public:
  static constexpr std::string_view kParam = "limit";

  explicit RowLimit(const Params& params)
      : rows_(params.IntAtLeast(kParam, 1).value_or(INT32_MAX)) {}

  size_t rows() const { return rows_; }

  void NoteOmitted(size_t count, std::string_view what, Answer& answer) const {
    if (count > 0)
      answer.notes.push_back(absl::StrCat("limit=", rows_, " omits ", count, " ", what));
  }

 private:
  int64_t rows_;
};

}  // namespace xplainer::tools
