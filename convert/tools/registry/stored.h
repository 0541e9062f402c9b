#pragma once

#include <memory>

#include "convert/session/stored_summary.h"
#include "convert/tools/registry/answer.h"
#include "xspace/base/byte_source.h"
#include "xspace/import/stored_results.h"

namespace xplainer::tools {

// For Tool::Stored: lays out a stored result as the tool lays out one that it has computed.
template <typename Result, Answer (*LayOut)(const std::shared_ptr<const Result>&)>
Answer LayOutStored(const ByteSource& file) {
  const auto result = std::make_shared<Result>();
  session::ParseStored(file, *result);
  return LayOut(result);
}

}  // namespace xplainer::tools
