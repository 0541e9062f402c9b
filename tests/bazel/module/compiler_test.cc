// Fails if xplainer's compiler or flags reach this build: Bazel's own toolchain asks for C++14.

int main() { return __cplusplus >= 202002L ? 1 : 0; }
