// A site's pages for its users, as Markdown.
#pragma once

#include "site/slurm_files.hpp"

namespace hetq {

/// `site` is identified, and has the tags that its users can ask for. index.md comes first. With
/// `for_sphinx`, it lists the others in a toctree. Fails if one of the site's examples cannot run.
Result<std::vector<GeneratedFile>> site_pages(const Cluster& site, bool for_sphinx);

}  // namespace hetq
