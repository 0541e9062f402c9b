#include <unistd.h>

#include <memory>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "convert/session/find_captures.h"
#include "convert/session/host_choice.h"
#include "convert/session/logged_run.h"
#include "convert/session/run_list.h"
#include "plugin/cli/command.h"
#include "plugin/cli/store_tree.h"
#include "xspace/base/error.h"
#include "xspace/base/shown_path.h"
#include "xspace/base/sink.h"
#include "xspace/base/text.h"
#include "xspace/import/stored_results.h"

namespace xplainer::cli::find_command {
namespace {

constexpr const char* kFooter = R"(It reads only names and headers, so it is quick.

Examples:
  xplainer find logs/
  xplainer find logs/ --all)";

// Every file that importing a host reads.
std::vector<std::string> InputsOf(const imports::FileTree& tree, const imports::CaptureFile& file) {
  if (!tree.IsRemote()) return file.InputPaths();
  if (file.folder_format != nullptr) return file.members.paths;
  std::vector<std::string> paths = {file.path};
  if (!file.stands_in_for.empty()) paths.push_back(file.stands_in_for);
  if (!imports::StoredStem(file.path) || file.path.ends_with(imports::kStoredSummary)) return paths;
  const std::string folder = imports::ParentOf(file.path);
  for (const imports::TreeEntry& entry : tree.List(folder).entries) {
    std::string path = imports::PathIn(folder, entry.name);
    if (path != file.path && imports::IsStoredWith(file.path, path))
      paths.push_back(std::move(path));
  }
  return paths;
}

class FindCommand final : public Command {
 public:
  void Declare(Arguments& arguments) override {
    arguments.Required("PATH", paths_, "Capture files, session folders or log directories");
    arguments.Flag("--all", all_, "Every run in each folder, by the server's names, oldest first");
    arguments.Flag("--distinct", distinct_, "Every run that `runs` lists: without by-products");
    arguments.Flag("--null", null_, "End each key and each value with NUL, for programs");
    arguments.Repeated("--store-channel", channels_,
                       "For the Python package, which reaches stores");
    arguments.Repeated("--called", typed_names_, "Mark the hosts that --host would take this for");
    arguments.Footer(kFooter);
  }

  int Run() override {
    const std::unique_ptr<imports::FileTree> tree = Tree();
    if (distinct_) {
      for (const std::string& path : paths_) AddDistinctRuns(*tree, path);
    } else if (all_) {
      for (const std::string& path : paths_) AddAllRuns(*tree, path);
    } else {
      AddHosts(*tree, session::FindCaptures(*tree, paths_));
    }
    DescriptorSink(STDOUT_FILENO, "standard output").Write(text_);
    return 0;
  }

 private:
  std::unique_ptr<imports::FileTree> Tree() const {
    if (channels_.empty()) return std::make_unique<imports::LocalTree>();
    std::vector<int> descriptors(channels_.size());
    for (size_t i = 0; i < channels_.size(); ++i) {
      if (!absl::SimpleAtoi(channels_[i], &descriptors[i])) {
        throw UsageError("--store-channel takes a file descriptor");
      }
    }
    return std::make_unique<StoreTree>(std::move(descriptors));
  }

  void AddAllRuns(const imports::FileTree& tree, const std::string& root) {
    const std::optional<imports::TreeEntry> entry = tree.Entry(root);
    if (!entry || !entry->is_folder) {
      Add("run", "");
      return AddHosts(tree, session::FindCaptures(tree, {&root, 1}));
    }
    if (const std::optional<Error>& failure = tree.List(root).failure) throw Error(*failure);
    for (session::ListedRun& listed : session::ListRuns(tree, root)) {
      Add("run", listed.name);
      Add("folder", listed.place.path);
      if (listed.run) AddHosts(tree, session::ListedCapturesOf(*std::move(listed.run)));
    }
  }

  void AddDistinctRuns(const imports::FileTree& tree, const std::string& root) {
    for (session::LoggedRun& run : session::LoggedRuns(tree, root)) {
      Add("run", run.name);
      if (run.files.empty()) Add("failure", run.failure);
      if (null_) {
        if (run.times.stated_ns) Add("time", absl::StrCat(*run.times.stated_ns));
        Add("modified", absl::StrCat(run.times.modified_ns));
        Add("version", run.version);
      }
      AddHosts(tree, {std::move(run.files), std::move(run.notes), std::move(run.clue_paths)});
    }
  }

  void AddHosts(const imports::FileTree& tree, const session::FoundCaptures& found) {
    for (const std::string& note : found.notes) {
      // The Python package puts addresses in place of a store's paths.
      Add("note", tree.IsRemote() ? note : WithoutFoldersAbove(note, paths_));
    }
    for (const std::string& path : found.clue_paths) Add("clue", path);
    std::vector<std::vector<std::string_view>> called(found.files.size());
    for (const std::string& typed : typed_names_) {
      for (const size_t i : session::FilesCalled(typed, found.files)) called[i].push_back(typed);
    }
    for (size_t i = 0; i < found.files.size(); ++i) {
      const imports::CaptureFile& file = found.files[i];
      Add("host", file.host);
      for (const std::string_view typed : called[i]) Add("called", typed);
      if (file.folder_format != nullptr) Add("device", absl::StrCat(file.members.device));
      // Given these paths, and that device, a command reads just this host.
      if (!file.stands_in_for.empty()) Add("path", file.stands_in_for);
      Add("path", file.path);
      for (const std::string& path : InputsOf(tree, file)) {
        if (null_ || path != file.path) Add("file", path);
      }
    }
  }

  void Add(std::string_view key, std::string_view value) {
    const std::string_view end("\0", 1);
    if (null_) return absl::StrAppend(&text_, key, end, value, end);
    const bool is_detail = key == "called" || key == "device" || key == "path" || key == "file";
    absl::StrAppend(&text_, is_detail ? "  " : "", key, " ", TerminalSafe(value), "\n");
  }

  std::vector<std::string> paths_;
  std::vector<std::string> channels_;
  std::vector<std::string> typed_names_;
  bool all_ = false;
  bool distinct_ = false;
  bool null_ = false;
  std::string text_;
};

const RegisteredCommand<FindCommand> kCommand("find", "List the hosts and files that make a run");

}  // namespace
}  // namespace xplainer::cli::find_command
