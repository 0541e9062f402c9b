#include "plugin/cli/console.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <set>
#include <system_error>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "xspace/base/addresses.h"
#include "xspace/base/text.h"

namespace xplainer::cli {
namespace {

using std::chrono_literals::operator""ms;

std::mutex console_mutex;
bool progress_shown = false;
std::set<std::string> said;

void EraseProgress() {
  if (progress_shown) std::fputs("\r\x1b[K", stderr);
  progress_shown = false;
}

}  // namespace

void Say(std::string_view message) {
  const std::scoped_lock lock(console_mutex);
  EraseProgress();
  absl::FPrintF(stderr, "xplainer: %s\n", TerminalSafe(WithPublicAddresses(message)));
}

void SayOnce(std::span<const std::string> messages) {
  for (const std::string& message : messages) {
    if (said.insert(message).second) Say(message);
  }
}

void ForgetWhatWasSaid() { said.clear(); }

std::optional<size_t> TerminalWidth() {
  uint32_t stated = 0;
  const char* const columns = std::getenv("COLUMNS");
  if (columns != nullptr && absl::SimpleAtoi(columns, &stated) && stated > 0) return stated;
  winsize size = {};
  if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) return size.ws_col;
  return std::nullopt;
}

Progress::Progress(std::string_view activity) {
  if (isatty(STDERR_FILENO) != 1) return;
  try {
    thread_ = std::thread(&Progress::Show, this, TerminalSafe(activity));
  } catch (const std::system_error&) {
    return;  // The system has no thread to give, as under `ulimit -u`. The work needs none.
  }
}

Progress::~Progress() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(console_mutex);
    finished_ = true;
    EraseProgress();
  }
  finished_signal_.notify_one();
  thread_.join();
}

void Progress::Show(const std::string& activity) {
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(console_mutex);
  for (auto pause = 500ms; !finished_signal_.wait_for(lock, pause, [this] { return finished_; });
       pause = 100ms) {
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    absl::FPrintF(stderr, "\r\x1b[K%s... %.1f s", activity, elapsed.count());
    progress_shown = true;
  }
}

}  // namespace xplainer::cli
