#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <map>
#include <memory>
#include <vector>

#include "base/archive.h"
#include "base/error.h"

namespace clary {
namespace {

class Packer {
 public:
  explicit Packer(const std::function<void(std::string_view)>& sink) : sink_(sink) {
    archive_write_set_format_gnutar(writer_.get());
    archive_write_add_filter_gzip(writer_.get());
    // Weights barely compress, and higher levels take three times as long to find that out.
    archive_write_set_filter_option(writer_.get(), "gzip", "compression-level", "1");
    archive_write_set_bytes_per_block(writer_.get(), 1 << 18);
    archive_write_set_bytes_in_last_block(writer_.get(), 1);
    const auto deliver = [](archive*, void* context, const void* bytes, size_t size) -> la_ssize_t {
      auto& self = *static_cast<Packer*>(context);
      try {
        if (!self.failure_) self.sink_({static_cast<const char*>(bytes), size});
        return static_cast<la_ssize_t>(size);
      } catch (...) {
        self.failure_ = std::current_exception();
        return -1;
      }
    };
    check(archive_write_open(writer_.get(), this, nullptr, deliver, nullptr));
  }

  void add(const std::string& name, const fs::path& path) {
    struct stat status{};
    if (lstat(path.c_str(), &status) != 0) throw Error("cannot read {}: {}", name, std::strerror(errno));
    if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode)) return;
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> member(archive_entry_new(),
                                                                          archive_entry_free);
    archive_entry_copy_stat(member.get(), &status);
    archive_entry_set_pathname(member.get(), name.c_str());
    if (S_ISLNK(status.st_mode)) archive_entry_set_symlink(member.get(), fs::read_symlink(path).c_str());
    check(archive_write_header(writer_.get(), member.get()));
    if (!S_ISREG(status.st_mode)) return;
    std::ifstream file(path, std::ios::binary);
    while (file.read(block_.data(), std::ssize(block_)).gcount() > 0)
      check(archive_write_data(writer_.get(), block_.data(), file.gcount()));
    if (!file.eof()) throw Error("cannot read {}: {}", name, std::strerror(errno));
  }

  void finish() { check(archive_write_close(writer_.get())); }

 private:
  void check(la_ssize_t result) const {
    if (failure_) std::rethrow_exception(failure_);
    if (result < 0 && result != ARCHIVE_WARN)
      throw Error("cannot write an archive: {}", archive_error_string(writer_.get()));
  }

  const std::function<void(std::string_view)>& sink_;
  std::exception_ptr failure_;
  std::vector<char> block_ = std::vector<char>(1 << 18);
  std::unique_ptr<archive, int (*)(archive*)> writer_{archive_write_new(), archive_write_free};
};

}  // namespace

void pack_archive(const std::map<std::string, fs::path>& members,
                  const std::function<void(std::string_view)>& sink) {
  Packer packer(sink);
  for (const auto& [name, path] : members) packer.add(name, path);
  packer.finish();
}

}  // namespace clary
