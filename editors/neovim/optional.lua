-- Optional settings, to copy into init.lua.

-- A binary that is not on the PATH.
vim.lsp.config("axiom", { cmd = { "/path/to/axiom", "lsp" } })

-- Messages in the text, inlay hints, and completion while typing.
vim.diagnostic.config({ virtual_text = true })
vim.lsp.inlay_hint.enable()
vim.opt.completeopt = { "menuone", "noselect", "fuzzy", "popup" }
vim.lsp.config("axiom", {
  on_attach = function(client, buffer)
    vim.lsp.completion.enable(true, client.id, buffer, { autotrigger = true })
  end,
})
