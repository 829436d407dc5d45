#include "base/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <zlib.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <cstring>
#include <fstream>
#include <memory>
#include <vector>

#include "base/error.h"

namespace clary {
namespace {

constexpr int block_bytes = 1 << 18;

// It never creates a symbolic link, so a path that reads as inside the folder is inside it.
class Extraction {
 public:
  Extraction(fs::path archive, fs::path folder, const ArchiveLimits& limits)
      : archive_(std::move(archive)), folder_(std::move(folder)), limits_(limits) {}

  void run_tar() {
    gzip_.reset(gzopen(archive_.c_str(), "rbe"));
    if (!gzip_) throw InputError("cannot read {}: {}", archive_.string(), std::strerror(errno));
    gzbuffer(gzip_.get(), block_bytes / 2);
    archive_read_support_format_tar(reader_.get());
    const auto supply = [](struct archive*, void* context, const void** bytes) {
      auto& self = *static_cast<Extraction*>(context);
      *bytes = self.inflated_.data();
      return self.inflate();
    };
    if (archive_read_open(reader_.get(), this, nullptr, supply, nullptr) != ARCHIVE_OK) throw_damaged();
    extract_members();
    // The checksum follows the tar's padding.
    while (const la_ssize_t count = inflate()) {
      if (count < 0) throw_damaged();
      if (count == block_bytes) count_bytes(count);
    }
  }

  void run_zip() {
    format_ = ".zip";
    if (!std::ifstream(archive_))
      throw InputError("cannot read {}: {}", archive_.string(), std::strerror(errno));
    archive_read_support_format_zip_seekable(reader_.get());
    if (archive_read_open_filename(reader_.get(), archive_.c_str(), block_bytes) != ARCHIVE_OK)
      throw_damaged();
    // libarchive gives a zip's names only if the thread's locale can show them.
    static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    const std::unique_ptr<std::remove_pointer_t<locale_t>, locale_t (*)(locale_t)> restore(uselocale(utf8),
                                                                                           uselocale);
    extract_members();
  }

 private:
  struct Link {
    fs::path name;
    fs::path target;
  };

  void extract_members() {
    archive_entry* member = nullptr;
    for (int count = 1;; ++count) {
      const int status = archive_read_next_header(reader_.get(), &member);
      if (status == ARCHIVE_EOF) break;
      // A name that the locale cannot show is a warning.
      if (status != ARCHIVE_OK && status != ARCHIVE_WARN) throw_damaged();
      if (count > limits_.max_members) {
        throw InputError("{} has more than {} members", archive_.string(), limits_.max_members);
      }
      extract(member);
    }
    // Last, because a symbolic link may come before its target.
    for (const Link& link : links_) create(link);
  }

  // Through zlib, because libarchive's gzip filter does not verify the checksum.
  la_ssize_t inflate() {
    const int count = gzread(gzip_.get(), inflated_.data(), block_bytes);
    int status = Z_OK;
    const char* cause = gzerror(gzip_.get(), &status);
    if (status == Z_OK) return count;
    archive_set_error(reader_.get(), EIO, "%s", cause);
    return -1;
  }

  [[noreturn]] void throw_damaged() const {
    const char* cause = archive_error_string(reader_.get());
    throw InputError("{} is truncated, damaged or not a {} archive: {}", archive_.string(), format_,
                     cause != nullptr ? cause : "it ends early");
  }

  [[noreturn]] void throw_bad_member(const fs::path& name, std::string_view fault) const {
    throw InputError("{}: the member {} {}", archive_.string(), name.string(), fault);
  }

  void check_written(const fs::path& name, std::error_code error) const {
    if (!error) return;
    for (const std::errc clash : {std::errc::not_a_directory, std::errc::is_a_directory,
                                  std::errc::file_exists, std::errc::filename_too_long}) {
      if (error == clash) throw_bad_member(name, "cannot be unpacked: " + error.message());
    }
    throw Error("cannot write {}: {}", (folder_ / name).string(), error.message());
  }

  static bool stays_inside(const fs::path& normal_path) {
    return normal_path.is_relative() && std::ranges::count(normal_path, fs::path("..")) == 0;
  }

  void extract(archive_entry* member) {
    const char* stored_name = archive_entry_pathname(member);
    if (stored_name == nullptr) throw_damaged();
    const fs::path name = fs::path(stored_name).lexically_normal();
    // The SageMaker SDK names the top folder so when it repacks a model.
    if (name == "/" && archive_entry_filetype(member) == AE_IFDIR) return;
    if (!stays_inside(name)) throw_bad_member(stored_name, "lies outside the archive's folder");
    const bool is_folder = archive_entry_filetype(member) == AE_IFDIR;
    std::error_code error;
    fs::create_directories(folder_ / (is_folder ? name : name.parent_path()), error);
    check_written(name, error);

    if (const char* from_root = archive_entry_hardlink(member)) {
      links_.push_back({name, fs::path(from_root).lexically_normal()});
    } else if (const char* from_parent = archive_entry_symlink(member)) {
      links_.push_back({name, (name.parent_path() / from_parent).lexically_normal()});
    } else if (archive_entry_filetype(member) == AE_IFREG) {
      write_contents(name, archive_entry_size(member));
      if ((archive_entry_perm(member) & S_IXUSR) != 0)
        fs::permissions(folder_ / name, fs::perms::owner_exec, fs::perm_options::add);
    } else if (!is_folder) {
      throw_bad_member(name, "is not a file or a folder");
    }
  }

  void count_bytes(int64_t size) {
    if (size > limits_.max_bytes - unpacked_bytes_) {
      throw InputError("{} unpacks to more than {} bytes", archive_.string(), limits_.max_bytes);
    }
    unpacked_bytes_ += size;
  }

  void write_contents(const fs::path& name, int64_t size) {
    count_bytes(size);
    std::ofstream file(folder_ / name, std::ios::binary);
    while (file) {
      const la_ssize_t count = archive_read_data(reader_.get(), block_.data(), block_.size());
      if (count < 0) throw_damaged();
      if (count == 0) break;
      size -= count;
      // A zip may understate it.
      if (size < 0) throw_bad_member(name, "is larger than the archive says");
      file.write(block_.data(), count);
    }
    if (file) file.close();
    if (!file) check_written(name, {errno, std::generic_category()});
  }

  void create(const Link& link) const {
    std::error_code error;
    if (!stays_inside(link.target) || !fs::is_regular_file(folder_ / link.target, error)) {
      throw_bad_member(link.name, fmt::format("links to {}, which is not a file in the archive; pack it with "
                                              "`tar --dereference`",
                                              link.target.string()));
    }
    fs::create_hard_link(folder_ / link.target, folder_ / link.name, error);
    check_written(link.name, error);
  }

  fs::path archive_;
  fs::path folder_;
  ArchiveLimits limits_;
  const char* format_ = ".tar.gz";
  std::unique_ptr<gzFile_s, int (*)(gzFile)> gzip_{nullptr, gzclose};
  std::vector<char> inflated_ = std::vector<char>(block_bytes);
  std::unique_ptr<struct archive, int (*)(struct archive*)> reader_{archive_read_new(), archive_read_free};
  std::vector<char> block_ = std::vector<char>(block_bytes);
  int64_t unpacked_bytes_ = 0;
  std::vector<Link> links_;
};

}  // namespace

void extract_archive(const fs::path& archive, const fs::path& folder, const ArchiveLimits& limits) {
  Extraction(archive, folder, limits).run_tar();
}

void extract_zip(const fs::path& archive, const fs::path& folder, const ArchiveLimits& limits) {
  Extraction(archive, folder, limits).run_zip();
}

std::optional<fs::path> only_entry(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) throw InputError("cannot read {}: {}", folder.string(), error.message());
  std::optional<fs::path> found;
  for (const auto& entry : entries) {
    const std::string name = entry.path().filename();
    if (name.starts_with('.') || name == "__MACOSX") continue;
    if (found) return std::nullopt;
    found = entry.path();
  }
  return found;
}

}  // namespace clary
