if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("axiom: this plugin needs Neovim 0.11 or later.", vim.log.levels.WARN)
  return
end

-- The compound type keeps JSON's syntax and indentation, while servers for plain JSON stay away.
local filetype = "json.axiom"

--- Other tools use this suffix too, so NAME.policies.json is ours only beside NAME.axiom.json.
---@param path string
---@return string?
local function policies_of_graph(path)
  local graph = path:gsub("%.policies%.json$", ".axiom.json")
  return vim.uv.fs_stat(graph) and filetype or nil
end

vim.filetype.add({
  pattern = {
    [".*%.axiom%.json"] = filetype,
    [".*%.axiom%-test%.json"] = filetype,
    [".*%.axiom%-tx%.json"] = filetype,
    [".*%.policies%.json"] = policies_of_graph,
  },
})

vim.lsp.enable("axiom")
