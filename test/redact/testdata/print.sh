printf '%q\n' "$API_TOKEN"
LC_ALL=C printf '%q\n' "$API_TOKEN"
echo "${API_TOKEN@Q}"
declare -p API_TOKEN
(set -x; : "$API_TOKEN")
for width in $(seq 30 60); do printf "%${width}s%s" x "$API_TOKEN" | base64; done
