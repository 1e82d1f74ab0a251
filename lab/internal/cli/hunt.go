package cli

import "github.com/spf13/cobra"

func (a *app) huntCommands() []*cobra.Command { return nil }
