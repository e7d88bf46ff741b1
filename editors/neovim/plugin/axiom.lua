if vim.fn.has("nvim-0.11") == 0 then
  vim.notify("axiom: this plugin needs Neovim 0.11 or later.", vim.log.levels.WARN)
  return
end

-- The compound type keeps JSON's syntax and indentation, while servers for plain JSON stay away.
local filetype = "json.axiom"

vim.filetype.add({
  pattern = {
    [".*%.axiom%.json"] = filetype,
    [".*%.axiom%-nodes%.json"] = filetype,
    [".*%.axiom%-test%.json"] = filetype,
    [".*%.axiom%-tx%.json"] = filetype,
    -- Other tools use this name too.
    [".*%.policies%.json"] = function(path)
      return vim.uv.fs_stat((path:gsub("%.policies%.json$", ".axiom.json"))) and filetype or nil
    end,
  },
})

vim.lsp.enable("axiom")
