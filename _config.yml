title: Predicting power-grid failure
author: The gridlib contributors
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", ".*/**", _build]
bibtex_bibfiles: [book/references.bib]

execute:
  execute_notebooks: "off"  # papermill runs the chapters; the book only shows their outputs

parse:
  myst_enable_extensions: [amsmath, colon_fence, deflist, dollarmath]

sphinx:
  extra_extensions:
    - sphinx.ext.autodoc
    - sphinx.ext.napoleon
    - sphinx.ext.viewcode
    - sphinx-mathjax-offline
  local_extensions:
    claims_table: book/_ext
    pages: book/_ext
    plain_markdown: book/_ext
    rerun: book/_ext
    search_terms: book/_ext
    signatures: book/_ext
  config:
    html_static_path: [book/_static]
    html_css_files: [book.css]
    html_js_files: [book.js]
    html_theme_options:
      navbar_persistent: []
      use_download_button: true
      home_page_in_toc: true
    nb_code_prompt_show: Show the code
    nb_code_prompt_hide: Hide the code
    bibtex_reference_style: author_year
    default_role: code
    myst_heading_anchors: 3
    nb_render_markdown_format: myst
    nb_merge_streams: true
    autodoc_member_order: bysource
    napoleon_numpy_docstring: false
    napoleon_use_ivar: true
    napoleon_use_rtype: false
