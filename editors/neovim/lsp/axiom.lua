---@type vim.lsp.Config
return {
  cmd = { "axiom", "lsp" },
  filetypes = { "json.axiom" },
  root_markers = { ".git" },
}
