#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "xspace/base/sink.h"

namespace xplainer::inline base {

// The open descriptor that a path such as /dev/stdout or /dev/fd/3 stands for.
std::optional<int> DescriptorNamedBy(const std::string& path);

// A file that appears whole, on Commit, or not at all. Creates missing folders, follows links, and
// keeps the mode and owner of a file that it replaces. A device, a pipe or a file that is named by
// its descriptor is written directly.
class OutputFile final : public Sink {
 public:
  explicit OutputFile(std::string path);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile() override;

  void Write(std::string_view bytes) override;
  // Stamps the file with `remark`; see file_stamp.h.
  void Commit(std::string_view remark = "");

 private:
  enum class Draft : char { kNone, kUnnamed, kNamed };

  bool OpenDraftIn(const std::string& folder);
  void TakeOverAccess() const;
  bool RenameDraft();
  void CopyDraft(std::string_view remark) const;

  std::string path_;    // For messages.
  std::string target_;  // Where its links lead.
  std::string draft_path_;
  Draft draft_ = Draft::kNone;
  bool replaces_ = false;
  bool is_beside_target_ = true;
  int descriptor_ = -1;
};

}  // namespace xplainer::inline base
