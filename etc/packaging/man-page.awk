# Turns a page of docs/ into the Markdown that makes a good manual page. Headings move up a level,
# and since a table does not fit a terminal, each row becomes an entry of a list.

function cells(row, into,    count, i) {
    gsub(/\\\|/, "\001", row)
    gsub(/^\| *| *\|$/, "", row)
    count = split(row, into, / *\| */)
    for (i = 1; i <= count; i++)
        gsub(/\001/, "|", into[i])
    return count
}

/^```/ { fenced = !fenced }
fenced { print; next }

# A link within the page keeps its text, and one to another page names the file.
{
    while (match($0, /\[[^][]*\]\([^():]*\)/)) {
        split(substr($0, RSTART + 1, RLENGTH - 2), link, /\]\(/)
        sub(/#.*/, "", link[2])
        named = link[2] == "" || index(link[1], link[2]) ? "" : " (" link[2] ")"
        $0 = substr($0, 1, RSTART - 1) link[1] named substr($0, RSTART + RLENGTH)
    }
}

/^# /  { print "# DESCRIPTION"; next }
/^## / { print toupper(substr($0, 2)); next }
/^###/ { print substr($0, 2); next }

!/^\|/      { columns = 0; print; next }
!columns    { columns = cells($0, heading); next }
/^[-|: ]+$/ { next }

# The last cell describes the first; those between follow under their column's name.
{
    cells($0, cell)
    text = cell[columns]
    for (i = 2; i < columns; i++)
        if (cell[i] != "")
            text = text " (" heading[i] ": " cell[i] ")"
    print cell[1] "\n: " text "\n"
}
