#pragma once

#include <span>
#include <string>
#include <vector>

#include "convert/mindspore/python_text.h"
#include "xspace/import/mindspore/step_trace.h"

namespace xplainer::mindspore {

// The collectives that have columns in the step table: those of the first step.
class CollectiveColumns {
 public:
  CollectiveColumns(std::span<const Step> steps, ResultDialect dialect);

  const std::vector<std::string>& names() const { return names_; }
  // One for each name; null where the step has none.
  std::vector<const Collective*> Of(const Step& step) const;

 private:
  ResultDialect dialect_;
  std::vector<std::string> names_;
};

// `steps` is not empty.
void WriteStepTable(std::span<const Step> steps, ResultDialect dialect, BufferedWriter& out);

}  // namespace xplainer::mindspore
