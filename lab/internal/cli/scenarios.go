package cli

import "github.com/spf13/cobra"

func (a *app) scenariosCommands() []*cobra.Command { return nil }
