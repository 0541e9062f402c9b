#pragma once

#include <span>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"

namespace xplainer::mindspore {

// A row of a CSV file with a header.
class CsvRow {
 public:
  CsvRow(std::span<const std::string> header, std::span<const std::string> cells)
      : header_(header), cells_(cells) {}

  std::span<const std::string> header() const { return header_; }
  bool Has(std::string_view column) const;
  // Throws BadLine if there is no such column.
  const std::string& operator[](std::string_view column) const;
  const std::string& operator[](size_t index) const { return cells_[index]; }

 private:
  std::span<const std::string> header_;
  std::span<const std::string> cells_;
};

void ForEachCsvRow(const std::string& path, absl::FunctionRef<void(const CsvRow&)> visit);

}  // namespace xplainer::mindspore
