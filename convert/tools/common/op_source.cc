#include "convert/tools/common/op_source.h"

#include <optional>

#include "xspace/base/error.h"
#include "xspace/model/stated.h"

namespace xplainer::tools {

bool HasOpSource(const Capture& capture) { return capture.Attachment<MissingOpFiles>() == nullptr; }

void RequireOpSource(const session::Session& session) {
  if (session.given_files()[0].folder_format == nullptr) return;
  std::optional<MissingOpFiles> first;
  for (size_t host = 0; host < session.host_count(); ++host) {
    if (session.files()[host].folder_format == nullptr) return;
    const std::shared_ptr<const Capture> capture = session.Open(host);
    if (HasOpSource(*capture)) return;
    if (!first) first = *capture->Attachment<MissingOpFiles>();
  }
  if (first) throw NotFoundError(first->message);
}

}  // namespace xplainer::tools
