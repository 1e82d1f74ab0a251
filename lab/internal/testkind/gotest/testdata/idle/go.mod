module idle

go 1.26
