# Prints the tables of settings of the formats and the outputs, as one more section for
# outboxd.yaml(5). In destinations.md a table has its section's name, and elsewhere its page's.

BEGIN {
    print "\n## Settings of the formats and outputs\n"
    print "Each stands in a stream, under the name of its format or output."
    print "[Destinations](destinations.md) has examples."
}

FNR == 1                            { title = substr($0, 3) }
/^## / && FILENAME ~ /destinations/ { title = substr($0, 4) }
/^\| setting \| default \|/         { print "\n### " title "\n"; in_table = 1 }
!/^\|/                              { in_table = 0 }
in_table
