-- Neovim only logs a missing server.
local cmd = vim.lsp.config.axiom.cmd
if type(cmd) == "table" and vim.fn.executable(cmd[1]) == 0 then
  local message = "axiom: %s was not found. Run `cargo install --locked --path server` in a checkout of axiom, "
    .. 'or set vim.lsp.config("axiom", { cmd = { "/path/to/axiom", "lsp" } }).'
  vim.schedule(function()
    vim.notify_once(message:format(cmd[1]), vim.log.levels.WARN)
  end)
end

require("axiom.reload").follow(vim.api.nvim_get_current_buf())
