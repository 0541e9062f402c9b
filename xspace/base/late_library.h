#pragma once

namespace xplainer::inline base {

// A shared library that is loaded when it is first needed. Linking it would slow every start of the
// program, also on files that have no use for it. Name it in setup.py, which packs it.
class LateLibrary {
 public:
  // Throws if it cannot be loaded. It is never unloaded.
  explicit LateLibrary(const char* file_name);

  template <typename Function>
  Function* Find(const char* symbol) const {
    return reinterpret_cast<Function*>(AddressOf(symbol));
  }

 private:
  void* AddressOf(const char* symbol) const;

  void* handle_;
};

}  // namespace xplainer::inline base
