// An operator's site file: finding it, importing it, checking it, and what is generated from it.
#pragma once

#include "app/target.hpp"
#include "site/site_file.hpp"
#include "site/slurm_files.hpp"

namespace hetq {

struct SiteFile {
  std::string path;
  std::string text;
};

/// `named` where there is one; else the file of --site, a site file in --on, or the installed one.
Result<SiteFile> find_site_file(const std::string& named, const Settings& settings);

/// The text of a site file for that target. `earlier`, if it has text, supplies what Slurm does not
/// know.
Result<std::string> import_site(const std::string& target, const SiteFile& earlier,
                                Strings& warnings);

struct CheckReport {
  std::vector<Finding> findings;
  Strings compared;  ///< What the file was compared with.
  Strings failures;  ///< What it could not be compared with, and why.
  Strings warnings;
};

/// `targets` are Slurms, live or saved. `hosts` are sources for discovery.
Result<CheckReport> check_site(const SiteFile& file, const Strings& targets, const Strings& hosts);

/// Slurm's configuration and, where the module is installed, the submit hook.
Result<SlurmFiles> generate_slurm_files(const SiteFile& file);

/// With `live`, nodes and partitions have the states that it shows, and its tags.
Result<std::vector<GeneratedFile>> generate_pages(const SiteFile& file, Engine* live,
                                                  bool for_sphinx);

}  // namespace hetq
