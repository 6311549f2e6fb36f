site_name: rl-sweep
strict: true
use_directory_urls: false
hooks: [docs/tools/hooks.py]
exclude_docs: /tools/
not_in_nav: /repository/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false  # the site loads nothing from the network
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

extra_javascript: [flags-in-search.js]

markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      # The anchors that GitHub gives headings, so that a link works in both places.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}

nav:
  - Home: index.md
  - Guides:
      - guides/sweep-my-script.md
      - guides/tune-an-agent.md
      - guides/compare-with-a-baseline.md
      - guides/watch-and-debug.md
      - guides/write-an-agent.md
      - guides/run-on-a-cluster.md
      - Tutorial: tutorial.md
  - Reference:
      - installing.md
      - words.md
      - sweep-file.md
      - commands.md
      - python.md
      - your-code.md
      - your-agent.md
      - agents.md
      - environments.md
      - search.md
      - lengthening.md
      - running.md
      - report.md
      - watch.md
      - dashboard.md
      - compare.md
      - policies.md
      - importing.md
      - clusters.md
      - stored-data.md
  - Methods and measurements:
      - search-methods.md
      - search-benchmarks.md
      - settling.md
      - compare-statistics.md
      - published-benchmarks.md
      - engines.md
      - performance.md
  - Working on rl-sweep:
      - architecture.md
      - contributing.md
