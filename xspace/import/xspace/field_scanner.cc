#include "xspace/import/xspace/field_scanner.h"

#include "absl/strings/str_cat.h"
#include "xspace/base/error.h"
#include "xspace/model/stat_reader.h"

namespace xplainer {

void FieldScanner::Fail(const wire::Malformed& cause) const {
  const ByteSource& source = window_.source();
  const bool passes_end = wire::TypeOf(tag_) == wire::kBytes && number_ > end_ - next_;
  if (passes_end && end_ == source.size()) {
    throw InputError(source.path(),
                     absl::StrCat("cut off or damaged: the part at byte ", field_offset_, " needs ",
                                  number_, " bytes, but only ", end_ - next_, " remain"));
  }
  ThrowDamaged(source, field_offset_, cause);
}

}  // namespace xplainer
