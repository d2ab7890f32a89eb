<?php
$v = getenv("API_TOKEN");
var_dump($v);
var_export([$v]);
$hex = JSON_HEX_TAG | JSON_HEX_APOS | JSON_HEX_QUOT | JSON_HEX_AMP;
echo implode("\n", [
    json_encode($v), json_encode($v, $hex), serialize($v), htmlspecialchars($v), htmlentities($v),
    htmlentities($v, ENT_QUOTES | ENT_HTML5), addslashes($v), urlencode($v), rawurlencode($v), escapeshellarg($v),
    preg_quote($v), bin2hex($v), chunk_split(base64_encode(str_repeat("x", 50) . $v)),
]), "\n";
